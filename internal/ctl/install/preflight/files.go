package preflight

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/resolvers"
)

const (
	etcFile = "/etc/resolv.conf"
	// k3sOwnFile ends the path of what k3s gives kubelet when the node has no file that it trusts. It lists
	// Google's servers, which nobody chose, so the pin is enough for them.
	k3sOwnFile = "/agent/etc/resolv.conf"
)

// kubeletFile is the path by which the plugin would know the file that a node's kubelet reads.
// It is empty if there is none to follow.
func kubeletFile(node install.Disk) string {
	file := node.ResolvConf
	if rest, isAlias := strings.CutPrefix(file, "/var/run/"); isAlias && isUsual("/run/"+rest) {
		return "/run/" + rest
	}
	if file == os.DevNull || strings.HasSuffix(file, k3sOwnFile) {
		return ""
	}
	return file
}

// addKubeletFiles lets the files lead that stock CoreDNS has its resolvers from. Where CoreDNS follows
// the nodes already, a new order could change its answers, so only a file that it does not see is added.
func (o observed) addKubeletFiles(opts manifest.Options) (manifest.Options, error) {
	for _, node := range o.nodes {
		file := kubeletFile(node)
		if opts.NoMounts || file == "" || file == etcFile || slices.Contains(opts.RankedFiles(), file) || o.following && seesFileOf(node, opts) {
			continue
		}
		if (manifest.Options{KubeletFiles: []string{file}}).Validate() != nil || strings.HasSuffix(file, "/") {
			return opts, fmt.Errorf("the kubelet of %s reads %q, which a pod cannot mount: give its resolvConf a plain, absolute path, or install with --no-mounts", node.Name, file)
		}
		// All pods rank the files alike. A usual file is on nodes that do not use it too, so it comes after the others.
		place := slices.IndexFunc(opts.KubeletFiles, isUsual)
		if place < 0 || isUsual(file) {
			place = len(opts.KubeletFiles)
		}
		opts.KubeletFiles = slices.Insert(slices.Clone(opts.KubeletFiles), place, file)
	}
	return opts, nil
}

// checkLead finds a node on which another file has come before kubelet's. That happens where the
// kubelets read different files, since all pods rank them alike. A --host-file is the user's choice, and an upgrade keeps the order.
func (o observed) checkLead(answers []answer, opts manifest.Options) error {
	if len(opts.HostFiles) > 0 || o.following {
		return nil
	}
	for _, a := range answers {
		own := kubeletFile(o.node(a.node))
		inOwn := func(r api.ResolverAnswer) bool { return sourceName(r.Source) == own }
		listed := slices.DeleteFunc(slices.Clone(a.resolvers), func(r api.ResolverAnswer) bool { return r.State == api.Skipped || api.IsAgentSocket(r.Source) })
		if i := slices.IndexFunc(listed, inOwn); i > 0 {
			return fmt.Errorf("on %s, kubelet reads %s, but CoreDNS prefers %s of %s to its %s: choose the file that leads on all nodes with --host-file",
				a.node, own, snapshot.ServerName(listed[0].Address), sourceName(listed[0].Source), snapshot.ServerName(listed[i].Address))
		}
	}
	return nil
}

// nodeFiles are the files that the pod will see, in order of precedence.
func nodeFiles(opts manifest.Options) (paths []string) {
	if opts.NoMounts {
		return nil
	}
	for _, location := range resolvers.Locate(append(opts.RankedFiles(), resolvers.Auto), "/") {
		paths = append(paths, location.Path)
	}
	return paths
}

func isUsual(file string) bool { return slices.Contains(nodeFiles(manifest.Options{}), file) }

func seesFileOf(node install.Disk, opts manifest.Options) bool {
	return slices.Contains(nodeFiles(opts), kubeletFile(node))
}

// sourceName turns a path that the pod opens into what an operator knows.
func sourceName(source string) string {
	switch {
	case api.IsAgentSocket(source):
		return "the node agent"
	case api.IsAgentCopy(source):
		return etcFile
	case source == etcFile:
		return "the pod's own file"
	default:
		return strings.TrimPrefix(source, manifest.HostRoot)
	}
}
