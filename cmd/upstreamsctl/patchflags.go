package main

import (
	"fmt"
	"io"
	"net/netip"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/resolvers/resolvconf"
)

// pinFlags say which resolvers a pod gets.
type pinFlags struct {
	resolvConf string
	fixed      manifest.Resolvers
	clusterDNS []netip.Addr
}

func addPinFlags(cmd *cobra.Command) *pinFlags {
	f := &pinFlags{}
	cmd.Flags().StringVar(&f.resolvConf, "resolv-conf", "", "a copy of the resolver `file` that kubelet reads on the nodes")
	cmd.Flags().Func("nameserver", "the `address` of a resolver to pin, instead of a file's (up to three times)", f.addNameservers)
	cmd.Flags().Func("cluster-dns", "an `address` of the cluster's own DNS, never to be used as a resolver (repeatable)", appendTo(&f.clusterDNS, parseAddress))
	cmd.MarkFlagsMutuallyExclusive("resolv-conf", "nameserver")
	return f
}

func (f *pinFlags) addNameservers(value string) error {
	if value == "none" {
		f.fixed.None = true
	} else if err := appendTo(&f.fixed.Nameservers, parseAddress)(value); err != nil {
		return err
	}
	if n := len(f.fixed.Nameservers); n > resolvconf.LibcLimit || n > 0 && f.fixed.None {
		return fmt.Errorf("want at most %d addresses or none", resolvconf.LibcLimit)
	}
	return nil
}

func (f *pinFlags) resolvers(cmd *cobra.Command) (manifest.Resolvers, error) {
	if f.resolvConf == "" {
		return f.fixed, nil
	}
	data, err := readUpTo(f.resolvConf, resolvconf.MaxSize+1)
	if err != nil {
		return manifest.Resolvers{}, err
	}
	file, err := resolvconf.Parse(data)
	if err != nil {
		return manifest.Resolvers{}, fmt.Errorf("%s: %w", f.resolvConf, err)
	}
	for _, problem := range file.Problems {
		printNotes(cmd, []string{fmt.Sprintf("%s:%d: %s", f.resolvConf, problem.Line, problem.Cause)})
	}
	resolvers := manifest.ResolversOf(file)
	if len(resolvers.Nameservers) == 0 {
		return resolvers, fmt.Errorf("%s: it lists no nameserver", f.resolvConf)
	}
	return resolvers, nil
}

// patchFlags say what a patched CoreDNS runs and sees.
type patchFlags struct {
	*pinFlags
	given    manifest.Options
	overlays []string
}

func addPatchFlags(cmd *cobra.Command) *patchFlags {
	f := &patchFlags{pinFlags: addPinFlags(cmd)}
	cmd.Flags().StringVar(&f.given.Image, "image", "", "the `reference` of the coredns-upstreams image")
	cmd.Flags().StringArrayVar(&f.given.HostFiles, "host-file", nil, "the `path` of another resolver file on the nodes, to mount and rank first; with a / at its end, of a folder (repeatable)")
	cmd.Flags().BoolVar(&f.given.MountEtc, "mount-etc", false, "mount all of the nodes' /etc, with its secrets, instead of /etc/resolv.conf")
	cmd.Flags().BoolVar(&f.fixed.None, "no-resolver", false, "pin no resolver, so that outside names fail at once while the nodes list none (the same as --nameserver none)")
	cmd.MarkFlagsMutuallyExclusive("no-resolver", "resolv-conf", "nameserver")
	cmd.Flags().StringArrayVar(&f.overlays, "overlay", nil, "a `file` of your own strategic-merge patches, to apply on top (repeatable)")
	cmd.Flags().BoolVar(&f.given.NodeCache, "node-cache", false, "give NodeLocal DNSCache upstreams too, as a sidecar; the caches restart")
	addChoice(cmd, &f.given.NodeAgent, "node-agent", "",
		"run an agent on the nodes, so that pods resolve what their node resolves; \"only\" never goes around the node's local resolver. The `mode`", nodeAgentModes...)
	cmd.Flag("node-agent").NoOptDefVal = string(manifest.WithAgent)
	return f
}

var nodeAgentModes = []manifest.NodeAgent{manifest.WithAgent, manifest.OnlyAgent, manifest.NoAgent}

// joinNodeAgentMode lets a space do for the = in --node-agent=only. pflag takes no separate word for a flag
// whose value may be left out.
func joinNodeAgentMode(args []string) (joined []string) {
	for i, arg := range args {
		if i > 0 && args[i-1] == "--node-agent" && slices.Contains(nodeAgentModes, manifest.NodeAgent(arg)) {
			joined[len(joined)-1] += "=" + arg
		} else {
			joined = append(joined, arg)
		}
	}
	return joined
}

func (f *patchFlags) options(cmd *cobra.Command) (opts manifest.Options, err error) {
	opts = f.given
	opts.ClusterDNS = f.clusterDNS
	if err := opts.Validate(); err != nil {
		return opts, usageError{err}
	}
	if f.overlays != nil { // even an empty list replaces the saved one
		opts.Overlays = []manifest.Overlay{}
	}
	for _, name := range f.overlays {
		overlay, err := readManifests(name) // also turns UTF-16 into text that can be saved
		if err != nil {
			return opts, err
		}
		opts.Overlays = append(opts.Overlays, manifest.Overlay{Name: name, Text: string(overlay.Bytes())})
	}
	opts.Resolvers, err = f.resolvers(cmd)
	return opts, err
}

// readUpTo also takes a pipe, for `--resolv-conf <(ssh node cat /etc/resolv.conf)`.
func readUpTo(name string, limit int64) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}

func printNotes(cmd *cobra.Command, notes []string) {
	install.NewProgress(cmd.ErrOrStderr()).Note(notes...)
}
