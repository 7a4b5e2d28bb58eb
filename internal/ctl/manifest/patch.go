package manifest

import (
	"net/netip"
	"slices"
)

// The marks on a patched pod template.
const (
	// FormatAnnotation lets a later upstreamsctl know what an earlier one wrote.
	FormatAnnotation = "coredns-upstreams/format"
	// ChecksumAnnotation turns a new Corefile into a rollout, behind the readiness probe.
	ChecksumAnnotation = "coredns-upstreams/corefile-sha256"

	// MountsAnnotation is "none" where the install was asked to mount nothing of the node.
	MountsAnnotation = "coredns-upstreams/mounts"

	formatVersion = "1"
	noMounts      = "none"
)

// Options say what a patched CoreDNS runs and sees.
type Options struct {
	Image      string       `json:"image,omitempty"`
	Resolvers  Resolvers    `json:"resolvers,omitzero"`
	ClusterDNS []netip.Addr `json:"clusterDNS,omitempty"` // besides the Services of the input
	HostFiles  []string     `json:"hostFiles,omitempty"`  // paths on the node, ranked first; a folder ends in /
	MountEtc   bool         `json:"mountEtc,omitempty"`
	Overlays   []Overlay    `json:"overlays,omitempty"`
	// KubeletFiles are what the kubelets read instead of /etc/resolv.conf. They rank after HostFiles.
	KubeletFiles []string `json:"kubeletFiles,omitempty"`
	// NoMounts leaves the pod with the resolvers that kubelet gives it, or with the pin if there is one.
	NoMounts bool `json:"noMounts,omitempty"`
	// FailoverNXDOMAIN has the other resolvers of a file asked before an NXDOMAIN is believed.
	FailoverNXDOMAIN bool `json:"failoverNXDOMAIN,omitempty"`
	// NodeAgent gives the pod the agent's folder. PutAgent adds the DaemonSet.
	NodeAgent NodeAgent `json:"nodeAgent,omitempty"`
	// NodeCache gives NodeLocal DNSCache the sidecar. That is the work of PatchCaches, not of Patch.
	NodeCache bool `json:"nodeCache,omitempty"`
	// LeaveForward keeps the step plugin from writing upstreams into a Corefile that lacks it. Installs set it.
	LeaveForward bool `json:"-"`
	// ForPolicy leaves out the step drain and the notes on owners: a policy changes only the pods.
	ForPolicy bool `json:"-"`
}

// Result is a changed stream, and what its owner should know about the change.
type Result struct {
	*Stream
	Notes []string
	// EtcLeads is set when a pod begins to follow the node, and no file ranks before /etc/resolv.conf.
	EtcLeads bool
}

// Patch takes the steps up to last. It adds what is missing, and never takes a step back.
func Patch(in *Stream, opts Options, last Step) (Result, error) {
	if err := opts.Validate(); err != nil {
		return Result{}, err
	}
	overlays, err := parseOverlays(opts.Overlays)
	if err != nil {
		return Result{}, err
	}
	p := patcher{Options: opts, patches: overlays}
	ofWorkloads, ofOthers := p.dueOverlays(last)
	out, err := in.Edit(func(objects []*Object) error {
		// A Corefile or a clusterIP from an overlay is input to the steps. On workloads, overlays
		// have the last word.
		if err := applyOverlays(ofOthers, objects); err != nil {
			return err
		}
		found, err := find(in.Name(), objects)
		if err != nil {
			return err
		}
		p.ClusterDNS = opts.clusterDNS(found)
		for _, c := range found {
			if err := p.takeSteps(c, last); err != nil {
				return err
			}
		}
		return applyOverlays(ofWorkloads, objects)
	})
	return Result{out, unique(p.notes), p.etcLeads}, err
}

type patcher struct {
	Options
	patches  []*Object // of the overlays
	notes    []string
	etcLeads bool
}

func (p *patcher) notef(about *Object, format string, args ...any) {
	p.notes = append(p.notes, about.notef(format, args...))
}

func (p *patcher) noteAll(about *Object, notes []string) {
	for _, note := range notes {
		p.notef(about, "%s", note)
	}
}

// takeSteps lets each step edit the pod template, and then writes that into the workload.
func (p *patcher) takeSteps(c CoreDNS, last Step) error {
	if err := p.reviewCorefile(c, last); err != nil {
		return err
	}
	before := c.Corefile
	takers := map[Step]func(*CoreDNS) error{Drain: p.drain, Image: p.image, Plugin: p.plugin}
	for _, step := range Steps[:slices.Index(Steps, last)+1] {
		if err := takers[step](&c); err != nil {
			return err
		}
	}
	p.noteOwner(c.Workload)
	if c.Corefile != before {
		p.noteOwner(c.ConfigMap)
	}
	return c.Workload.setTemplate(c.Template)
}

// clusterDNS has the addresses of the workloads' Services, and then those of the flag.
func (o Options) clusterDNS(found []CoreDNS) (addrs []netip.Addr) {
	for _, c := range found {
		addrs = append(addrs, ClusterIPs(c.Services)...)
	}
	return append(addrs, o.ClusterDNS...)
}
