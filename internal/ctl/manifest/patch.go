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
		if err := p.reviewCorefiles(found, last); err != nil {
			return err
		}
		before := slices.Clone(found)
		for _, step := range Steps[:slices.Index(Steps, last)+1] {
			if err := p.take(step, found); err != nil {
				return err
			}
		}
		for _, c := range before {
			p.noteOwner(c.Workload)
			if mapAt(c.ConfigMap.Object, "data")[c.Key] != c.Corefile {
				p.noteOwner(c.ConfigMap)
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

// take reads each Corefile anew. No step needs what an earlier one did to the pod template.
func (p *patcher) take(step Step, found []CoreDNS) error {
	for i, c := range found {
		found[i].Corefile, _ = mapAt(c.ConfigMap.Object, "data")[c.Key].(string)
	}
	switch step {
	case Drain:
		if p.ForPolicy {
			return nil
		}
		return p.drain(found)
	case Image:
		return p.image(found)
	default:
		return p.plugin(found)
	}
}

func (p *patcher) clusterDNS(found []CoreDNS) []netip.Addr {
	var addrs []netip.Addr
	for _, c := range found {
		addrs = append(addrs, ClusterIPs(c.Services)...)
	}
	return unique(append(addrs, p.ClusterDNS...))
}

// given is what the flags and the Services ask of each upstreams.
func (p *patcher) given(found []CoreDNS) settings {
	given := settings{files: p.filesInPod(), exclude: spelled(unique(slices.Concat(p.clusterDNS(found), NodeLocalDNS)))}
	if p.FailoverNXDOMAIN {
		given.failover = []string{"NXDOMAIN"}
	}
	return given
}
