// Package patch makes CoreDNS's manifests run upstreams, without a cluster.
package patch

import (
	"bytes"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/ctl/chart"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/policy"
)

// Request is what the flags ask for.
type Request struct {
	manifest.Options
	Last manifest.Step
	Form manifest.Form
	// PolicyVersion and PinAll are for the form AsPolicy.
	PolicyVersion policy.Version
	PinAll        bool
	// NoNodeCache is --node-cache=false.
	NoNodeCache bool
}

// leadNote is for a kubelet that reads a file of its own. Unlike install, patch cannot ask it.
const leadNote = "the servers in each node's /etc/resolv.conf will lead, and any pinned nameservers are only a last resort; " +
	"if kubelet's resolvConf is a file of your own, give its path on the nodes with --host-file, or its private names stop resolving"

// Apply gives the patched stream from which the form is printed.
func (r Request) Apply(in *manifest.Stream) (manifest.Result, error) {
	patch := chart.PatchAll
	if r.ForPolicy = r.Form == manifest.AsPolicy; r.ForPolicy {
		patch, r.Last = manifest.Patch, manifest.Image
	}
	if r.Form.IsValues() {
		patch = chart.PatchForValues
	}
	// Sidecars that the input has are upgraded with CoreDNS.
	r.NodeCache = r.NodeCache || len(manifest.WithSidecar(in.Objects())) > 0 && !r.Form.IsValues()
	cached, err := r.withCaches(in) // first, so that overlays have the last word
	if err != nil {
		return cached, err
	}
	result, err := patch(cached.Stream, r.Options, r.Last)
	if result.EtcLeads = result.EtcLeads || cached.EtcLeads; r.NodeCache && errors.Is(err, manifest.ErrNoCoreDNS) {
		result.Stream, err = manifest.Overlaid(cached.Stream, r.Overlays)
	}
	if result.EtcLeads && !r.Resolvers.None {
		result.Notes = append(result.Notes, leadNote)
	}
	if err != nil || r.Last == manifest.Drain || r.Form == manifest.AsAgent || r.ForPolicy {
		return result, err
	}
	return r.withAgent(result)
}

// withCaches also has them restart one node at a time.
func (r Request) withCaches(in *manifest.Stream) (manifest.Result, error) {
	switch {
	case !r.NodeCache || r.Last == manifest.Drain:
		return manifest.Result{Stream: in}, nil
	case r.NoNodeCache:
		return manifest.Result{}, fmt.Errorf("%s: a cache has the sidecar already, and patch takes nothing out; start from the stock manifest", in.Name())
	case r.Form.IsValues():
		return manifest.Result{}, errors.New("a chart's values cannot hold the sidecar of --node-cache; see docs/node-cache.md")
	}
	out, err := manifest.PatchCaches(in, r.Options)
	if err != nil {
		return manifest.Result{}, err
	}
	out, err = out.Edit(func(objects []*manifest.Object) error {
		for _, object := range manifest.WithSidecar(objects) {
			object.Set(int64(1), "spec", "updateStrategy", "rollingUpdate", "maxUnavailable")
			unstructured.RemoveNestedField(object.Object, "spec", "updateStrategy", "rollingUpdate", "maxSurge") // a DaemonSet cannot have both
		}
		return nil
	})
	return manifest.Result{Stream: out, EtcLeads: err == nil && !bytes.Contains(out.Bytes(), []byte(api.FilesVariable))}, err
}

// withAgent brings the input's DaemonSet up to date, or adds one where the flag asks and the output can hold it.
func (r Request) withAgent(result manifest.Result) (manifest.Result, error) {
	agent, err := manifest.AgentFor(result.Stream, nil)
	if err != nil {
		return result, err
	}
	present := manifest.HasAgent(result.Stream) && (r.Form == manifest.AsManifests || r.Form == manifest.AsPatches)
	if r.NodeAgent == manifest.OnlyAgent && !present {
		result.Notes = append(result.Notes, "on a running cluster, apply the agent first and wait for it: with --node-agent=only, a replica resolves no outside name without it")
	}
	switch {
	case agent != nil && (present || r.NodeAgent.Wanted() && r.Form == manifest.AsManifests):
		result.Stream, err = manifest.PutAgent(result.Stream, agent)
	// A HelmRelease has no pod, but its values hold the mount.
	case agent != nil || bytes.Contains(result.Bytes(), []byte(api.AgentFolder)):
		result.Notes = append(result.Notes, "the node agent's DaemonSet is not in this output; patch prints it with -o agent, from CoreDNS's rendered manifests")
	}
	return result, err
}

// Spell gives the forms that are neither the manifests nor patches for them.
func (r Request) Spell(_, patched *manifest.Stream) (string, error) {
	switch r.Form {
	case manifest.AsHelmValues:
		return chart.HelmValues(patched)
	case manifest.AsRKE2Config:
		return chart.RKE2Config(patched)
	case manifest.AsPolicy:
		return r.policies(patched)
	default:
		text, err := withAgentAfter("", patched)
		if err == nil && text == "" {
			err = fmt.Errorf("%s: -o agent needs --node-agent, the step image, and CoreDNS's rendered manifests, as `helm get manifest` prints them", patched.Name())
		}
		return text, err
	}
}

func (r Request) policies(patched *manifest.Stream) (string, error) {
	policies, err := policy.For(patched)
	if err != nil {
		return "", err
	}
	if r.PinAll {
		policies = append(policies, policy.ForPins())
	}
	return withAgentAfter(policies.YAML(r.PolicyVersion), patched)
}

// withAgentAfter adds the agent's DaemonSet to some YAML, if the patched pods use one.
func withAgentAfter(text string, patched *manifest.Stream) (string, error) {
	agent, err := manifest.AgentFor(patched, nil)
	if err != nil || agent == nil {
		return text, err
	}
	out, err := manifest.Parse(patched.Name(), []byte(text))
	if err == nil {
		out, err = manifest.PutAgent(out, agent)
	}
	if err != nil {
		return "", err
	}
	return string(out.Bytes()), nil
}
