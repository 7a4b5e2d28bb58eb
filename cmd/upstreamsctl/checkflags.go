package main

import (
	"fmt"
	"strings"

	"github.com/miekg/dns"
	"github.com/spf13/cobra"

	"example.com/coredns-upstreams/internal/ctl/install"
)

// checkFlags feed the checks of an install, or answer what they have found.
type checkFlags struct {
	names, skipNames   domainNames
	noMounts, failover bool
}

func addCheckFlags(cmd *cobra.Command) *checkFlags {
	f, flags := &checkFlags{}, cmd.Flags()
	flags.Var(&f.names, "name", "a name outside the cluster that must resolve afterwards (repeatable)")
	allowNone(flags.Lookup("name"), &f.names)
	flags.Var(&f.skipNames, "skip-name", "a name that may stop resolving (repeatable)")
	allowNone(flags.Lookup("skip-name"), &f.skipNames)
	flags.BoolVar(&f.noMounts, "no-mounts", false, "mount nothing of the nodes, so that CoreDNS has only the resolvers that kubelet gives it")
	flags.BoolVar(&f.failover, "failover-nxdomain", false, "after NXDOMAIN, ask every later resolver in use, public ones too, and take any records")
	return f
}

func (f *checkFlags) addTo(cmd *cobra.Command, request *install.Request) {
	request.Names, request.SkipNames = f.names, f.skipNames
	request.Options.NoMounts, request.Mounts = f.noMounts, cmd.Flags().Changed("no-mounts") && !f.noMounts
	request.Options.FailoverNXDOMAIN, request.NoFailover = f.failover, cmd.Flags().Changed("failover-nxdomain") && !f.failover
}

// domainNames is a flag that takes names, repeated or between commas.
type domainNames []string

func (n *domainNames) String() string { return strings.Join(*n, ",") }

func (*domainNames) Type() string { return "name" }

func (n *domainNames) Set(value string) error {
	for name := range strings.SplitSeq(value, ",") {
		name = strings.TrimSpace(name)
		if _, ok := dns.IsDomainName(name); !ok || strings.ContainsAny(name, " \t/:") {
			return fmt.Errorf("%q is not a domain name", name)
		}
		*n = append(*n, name)
	}
	return nil
}
