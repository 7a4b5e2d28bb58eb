package main

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/resolvers/resolvconf"
)

// addresses is a flag that takes IP addresses, repeated or between commas.
type addresses []netip.Addr

func (a *addresses) String() string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(*a), "[]"), " ", ",")
}

func (*addresses) Type() string { return "ip" }

func (a *addresses) Set(value string) error {
	for text := range strings.SplitSeq(value, ",") {
		addr, err := netip.ParseAddr(strings.TrimSpace(text))
		if err != nil {
			return errors.New("want an IP address, without a port")
		}
		*a = append(*a, addr.WithZone("").Unmap())
	}
	return nil
}

// nameservers is the flag --nameserver, which also takes "none".
type nameservers struct {
	addresses
	none bool
}

func (n *nameservers) String() string {
	if n.none {
		return "none"
	}
	return n.addresses.String()
}

func (n *nameservers) Set(value string) (err error) {
	if value == "none" {
		n.none = true
	} else if err = n.addresses.Set(value); err == nil && len(n.addresses) > resolvconf.LibcLimit {
		err = fmt.Errorf("a pod takes at most %d nameservers", resolvconf.LibcLimit)
	}
	if n.none && len(n.addresses) > 0 {
		return errors.New("want addresses or none, not both")
	}
	return err
}

// pinFlags say which resolvers a pod gets.
type pinFlags struct {
	resolvConf  string
	nameservers nameservers
	clusterDNS  addresses
}

func addPinFlags(cmd *cobra.Command) *pinFlags {
	f := &pinFlags{}
	cmd.Flags().StringVar(&f.resolvConf, "resolv-conf", "", "a copy of the resolver `file` that kubelet reads on the nodes")
	cmd.Flags().Var(&f.nameservers, "nameserver", "a resolver to pin, instead of a file's (up to three times)")
	cmd.Flags().Var(&f.clusterDNS, "cluster-dns", "an address of the cluster's own DNS, never to be used as a resolver (repeatable)")
	cmd.MarkFlagsMutuallyExclusive("resolv-conf", "nameserver")
	return f
}

func (f *pinFlags) resolvers(cmd *cobra.Command) (manifest.Resolvers, error) {
	if f.resolvConf == "" {
		return manifest.Resolvers{Nameservers: f.nameservers.addresses, None: f.nameservers.none}, nil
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
	image                string
	hostFiles, overlays  []string
	mountEtc, noResolver bool
	nodeCache            bool
	nodeAgent            manifest.NodeAgent
}

func addPatchFlags(cmd *cobra.Command) *patchFlags {
	f := &patchFlags{pinFlags: addPinFlags(cmd)}
	cmd.Flags().StringVar(&f.image, "image", "", "the `reference` of the coredns-upstreams image")
	cmd.Flags().StringArrayVar(&f.hostFiles, "host-file", nil, "the `path` of another resolver file on the nodes, to mount and rank first; with a / at its end, of a folder (repeatable)")
	cmd.Flags().BoolVar(&f.mountEtc, "mount-etc", false, "mount all of the nodes' /etc, with its secrets, instead of /etc/resolv.conf")
	cmd.Flags().BoolVar(&f.noResolver, "no-resolver", false, "pin no resolver, so that outside names fail at once while the nodes list none (the same as --nameserver none)")
	cmd.MarkFlagsMutuallyExclusive("no-resolver", "resolv-conf", "nameserver")
	cmd.Flags().StringArrayVar(&f.overlays, "overlay", nil, "a `file` of your own strategic-merge patches, to apply on top (repeatable)")
	cmd.Flags().BoolVar(&f.nodeCache, "node-cache", false, "give NodeLocal DNSCache upstreams too, as a sidecar; the caches restart")
	addNodeAgentFlag(cmd, &f.nodeAgent)
	return f
}

func (f *patchFlags) options(cmd *cobra.Command) (opts manifest.Options, err error) {
	opts = manifest.Options{Image: f.image, ClusterDNS: f.clusterDNS, HostFiles: f.hostFiles, MountEtc: f.mountEtc}
	opts.NodeAgent, opts.NodeCache = f.nodeAgent, f.nodeCache
	if err := opts.Validate(); err != nil {
		return opts, usageError{err}
	}
	if f.overlays != nil { // even an empty list replaces the saved one
		opts.Overlays = []manifest.Overlay{}
	}
	for _, name := range f.overlays {
		data, err := readUpTo(name, manifest.MaxSize+1)
		if err != nil {
			return opts, err
		}
		overlay, err := manifest.Parse(name, data) // also turns UTF-16 into text that can be saved
		if err != nil {
			return opts, err
		}
		opts.Overlays = append(opts.Overlays, manifest.Overlay{Name: name, Text: string(overlay.Bytes())})
	}
	opts.Resolvers, err = f.resolvers(cmd)
	opts.Resolvers.None = opts.Resolvers.None || f.noResolver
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
