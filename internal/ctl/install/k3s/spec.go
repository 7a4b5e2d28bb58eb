// Package k3s is the back end that writes the manifests folders of k3s's servers, so that the install lasts.
package k3s

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/manifest"
)

// Spec is all that goes into the generated manifest.
type Spec struct {
	// Serial tells the newer of two specs, after an upgrade that reached only some servers.
	Serial int `json:"serial"`
	// Base is the coredns.yaml that was patched.
	Base string `json:"base"`
	// ClusterIP overrules the base's, since a Service cannot change its own.
	ClusterIP netip.Addr       `json:"clusterIP"`
	Options   manifest.Options `json:"options"`
	// NodeLabel is on the nodes that hold the image, when no registry does.
	NodeLabel string `json:"nodeLabel,omitempty"`
	// OldFiles are host files that an upgrade drops in its last step.
	OldFiles []string `json:"oldFiles,omitempty"`
	// LeaveForward is unset in the installs of c5d8c5e and before, whose directive stays until they are uninstalled.
	LeaveForward bool `json:"leaveForward,omitempty"`
}

func (s Spec) sameAs(other Spec) bool {
	s.Serial = other.Serial
	a, errA := json.Marshal(s) // unlike DeepEqual, it takes an empty list for none
	b, errB := json.Marshal(other)
	return errA == nil && errB == nil && bytes.Equal(a, b)
}

// render gives the manifests of a step.
func (s Spec) render(step manifest.Step) (manifest.Result, error) {
	base, err := parseBase(baseName, s.Base)
	if err != nil {
		return manifest.Result{}, err
	}
	stream, err := base.stream.Edit(func(objects []*manifest.Object) error {
		for _, object := range objects {
			switch {
			case object.GetKind() == "Service" && object.GetName() == base.service.Name && s.ClusterIP != base.clusterIP:
				setClusterIP(object, s.ClusterIP)
			case object.Ref() == base.Workload.Ref() && s.NodeLabel != "" && step != manifest.Drain:
				object.Set(labelValue, "spec", "template", "spec", "nodeSelector", s.NodeLabel)
			}
		}
		return nil
	})
	if err != nil {
		return manifest.Result{}, err
	}
	s.Options.HostFiles, s.Options.LeaveForward = slices.Concat(s.Options.HostFiles, s.OldFiles), s.LeaveForward
	result, err := manifest.Patch(stream, s.Options, step)
	if err != nil {
		return result, err
	}
	agent, err := manifest.AgentFor(result.Stream, install.AgentLabels())
	if agent != nil {
		result.Stream, err = manifest.PutAgent(result.Stream, agent)
	}
	if err != nil {
		return result, err
	}
	rendered, err := wholeAddOn(result.Stream)
	if err == nil && rendered.clusterIP != s.ClusterIP {
		err = fmt.Errorf("an overlay sets the clusterIP to %s, but a Service cannot change its own, %s", rendered.clusterIP, s.ClusterIP)
	}
	return result, err
}

func setClusterIP(service *manifest.Object, addr netip.Addr) {
	spec, _ := service.Object["spec"].(map[string]any)
	spec["clusterIP"] = addr.String()
	if all, _ := spec["clusterIPs"].([]any); len(all) > 0 {
		all[0] = addr.String()
	}
}

// addOn is a manifest that holds all of CoreDNS.
type addOn struct {
	manifest.CoreDNS
	stream    *manifest.Stream
	service   corev1.Service
	clusterIP netip.Addr
}

func parseBase(name, text string) (addOn, error) {
	stream, err := manifest.Parse(name, []byte(text))
	if err != nil {
		return addOn{}, err
	}
	base, err := wholeAddOn(stream)
	if err == nil && (base.Applied(manifest.Image) || base.Applied(manifest.Plugin)) {
		err = fmt.Errorf("%s: it is patched already; restart k3s, which writes its own again", name)
	}
	return base, err
}

// wholeAddOn refuses a manifest that lacks an object, as one does while k3s writes it: applying it would delete the object.
func wholeAddOn(stream *manifest.Stream) (addOn, error) {
	for _, kind := range []string{"ServiceAccount", "ClusterRole", "ClusterRoleBinding", "ConfigMap", "Deployment", "Service"} {
		if !slices.ContainsFunc(stream.Objects(), func(o *manifest.Object) bool { return o.GetKind() == kind }) {
			return addOn{}, fmt.Errorf("%s: it has no %s, which k3s would then delete; if k3s is starting, try again", stream.Name(), kind)
		}
	}
	found, err := manifest.Find(stream)
	if err != nil {
		return addOn{}, err
	}
	for _, service := range found[0].Services {
		addr, err := netip.ParseAddr(service.Spec.ClusterIP)
		if err == nil && cluster.DNSPortIndex(service, corev1.ProtocolUDP) >= 0 && cluster.DNSPortIndex(service, corev1.ProtocolTCP) >= 0 {
			return addOn{found[0], stream, service, addr}, nil
		}
	}
	return addOn{}, fmt.Errorf("%s: no Service with a clusterIP and port 53 for UDP and TCP selects CoreDNS; if k3s is starting, try again", stream.Name())
}

// clean undoes what an editor or a copy through Windows does to a file without anyone meaning it.
func clean(content []byte) string {
	if stream, err := manifest.Parse("", content); err == nil {
		content = stream.Bytes() // as UTF-8
	}
	text := strings.ReplaceAll(strings.TrimPrefix(string(content), "\ufeff"), "\r\n", "\n")
	return strings.TrimRight(text, "\n") + "\n"
}
