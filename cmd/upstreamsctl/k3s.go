package main

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/install/k3s"
	"example.com/coredns-upstreams/internal/ctl/nodefs"
)

func newK3sCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "k3s",
		Short: "Install on k3s, through its manifests folder, so that the install lasts",
		Long: `k3s rewrites coredns.yaml at every start, and reverts a kubectl patch. These commands keep a file of
their own beside it, the same on every server. Run them on the only server, or name each one with --ssh.
An install saves their names for later commands.`,
		Example: `  sudo upstreamsctl k3s install --image-archive dist
  upstreamsctl k3s install --ssh one --ssh two --ssh three --sudo --image-archive dist
  upstreamsctl k3s status`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return usageErrorf("want install, status or uninstall") },
	}
	cmd.AddCommand(newK3sInstallCommand(), newK3sStatusCommand(), newK3sUninstallCommand())
	return cmd
}

// k3sFlags are those of the k3s commands. For install and uninstall, the zero value stands for the servers of the last k3s install.
type k3sFlags struct {
	used            bool
	servers, agents []string
	sudo, noWait    bool
	dir             string
	request         k3s.InstallRequest
}

func addK3sFlags(cmd *cobra.Command) *k3sFlags {
	k := &k3sFlags{used: true}
	cmd.Flags().StringArrayVar(&k.servers, "ssh", nil, "a server, as the `host` that ssh takes; once for each (default: those of the last install, or else this machine)")
	cmd.Flags().BoolVar(&k.sudo, "sudo", false, "use sudo there, which must not ask for a password")
	cmd.Flags().StringVar(&k.dir, "manifests-dir", "", "the servers' manifests `folder` (default "+k3s.DefaultDir+")")
	cmd.PreRunE = k.check
	return k
}

func (k *k3sFlags) addOverwriteFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&k.request.OverwriteEdits, "overwrite-edits", false, "go on although the generated file or the live Corefile was edited by hand")
}

func (k *k3sFlags) check(cmd *cobra.Command, _ []string) error {
	all := slices.Concat(k.servers, k.agents)
	if cmd.Flags().Changed("manifests-dir") && k.dir == "" || slices.Contains(all, "") {
		return usageErrorf("a host or a folder is empty")
	}
	for i, host := range all {
		if slices.Contains(all[:i], host) {
			return usageErrorf("the host %q is given twice", host)
		}
	}
	return nil
}

func (k *k3sFlags) hosts() k3s.Hosts {
	hosts := k3s.Hosts{Servers: k.reach(k.servers), Agents: k.reach(k.agents), Dir: cmp.Or(k.dir, k3s.DefaultDir), DirGiven: k.dir != ""}
	if len(k.servers) == 0 {
		hosts.Servers, hosts.Unnamed = []nodefs.Host{{Sudo: k.sudo}}, true
	}
	return hosts
}

func (k *k3sFlags) reach(names []string) (hosts []nodefs.Host) {
	for _, name := range names {
		hosts = append(hosts, nodefs.Host{SSH: name, Sudo: k.sudo})
	}
	return hosts
}

// showServers says which server holds what, also after a failure.
func showServers(in *install.Installer, states []k3s.ServerState) {
	if len(states) > 0 {
		in.Progress.Table(k3s.StateTable(states))
	}
}
