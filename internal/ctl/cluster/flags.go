package cluster

import (
	"slices"

	"example.com/coredns-upstreams/internal/ctl/shell"
)

// Flags send a printed kubectl or helm command to the same cluster. Helm has its own name for --context.
func (t Target) Flags(contextFlag string) (flags []string) {
	if t.Kubeconfig != "" {
		flags = append(flags, "--kubeconfig", t.Kubeconfig)
	}
	if t.Context != "" {
		flags = append(flags, contextFlag, t.Context)
	}
	return flags
}

// OwnFlags send a printed upstreamsctl command to the same cluster and CoreDNS.
func (t Target) OwnFlags() []string { return t.ownFlags("-n") }

func (t Target) ownFlags(namespaceFlag string) []string {
	flags := t.Flags("--context")
	if t.Namespace != "" && t.Namespace != DefaultNamespace {
		flags = append(flags, namespaceFlag, t.Namespace)
	}
	if t.CoreDNS != "" {
		flags = append(flags, "--coredns", t.CoreDNS)
	}
	return flags
}

// Kubectl spells a command for the same cluster.
func (t Target) Kubectl(namespace string, args ...string) string {
	return shell.Join(slices.Concat([]string{"kubectl"}, t.Flags("--context"), []string{"-n", namespace}, args)...)
}

// Upstreamsctl spells a command for the same cluster and CoreDNS.
func (t Target) Upstreamsctl(args ...string) string {
	flags := t.OwnFlags()
	if args[0] == "pin" || args[0] == "unpin" { // their -n chooses workloads
		flags = t.ownFlags("--coredns-namespace")
	}
	return shell.Join(slices.Concat([]string{"upstreamsctl"}, args, flags)...)
}
