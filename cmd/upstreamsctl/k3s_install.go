package main

import (
	"github.com/spf13/cobra"

	"example.com/coredns-upstreams/internal/ctl/install/admission"
	"example.com/coredns-upstreams/internal/ctl/install/k3s"
	"example.com/coredns-upstreams/internal/ctl/manifest"
)

func newK3sInstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Install, upgrade or repair, without interrupting DNS",
		Long: `Generate coredns.upstreams.yaml from the servers' coredns.yaml, put it on every server step by step,
wait after each, and verify. A failure rolls the steps back. Running it again finishes an interrupted
install, or upgrades one; flags that are left out keep their values.`,
		Example: `  # On the only server, without a registry
  sudo upstreamsctl k3s install --image-archive dist

  # Three servers
  upstreamsctl k3s install --ssh one --ssh two --ssh three --sudo --image registry.example/coredns-upstreams:v1

  # Seed a new server before its first start
  ssh one sudo cat ` + k3s.DefaultDir + `/coredns.upstreams.yaml > seed.yaml
  upstreamsctl k3s install --ssh four --sudo --no-wait --from seed.yaml --image-archive dist`,
		Args: cobra.NoArgs,
	}
	var (
		request           k3s.InstallRequest
		from, archivePath string
		noWait            bool
	)
	where, shared := addHostFlags(cmd), addInstallFlags(cmd)
	addOverwriteFlag(cmd, &request.OverwriteEdits)
	flags := cmd.Flags()
	flags.StringVar(&archivePath, "image-archive", "", "copy the image to the nodes from this `path`, an archive or a folder of them, instead of pulling it")
	flags.StringArrayVar(&where.agents, "agent", nil, "an agent that is to get the archive too, as the `host` that ssh takes (repeatable)")
	flags.BoolVar(&request.AcceptBase, "accept-base", false, "go on from the coredns.yaml that k3s has written since the install")
	flags.BoolVar(&noWait, "no-wait", false, "write the last step at once, without a cluster; on a running server that can drop queries")
	flags.StringVar(&from, "from", "", "start from this `file`, a coredns.upstreams.yaml or a coredns.yaml, instead of the servers' own")
	cmd.MarkFlagsMutuallyExclusive("image", "image-archive")
	cmd.MarkFlagsMutuallyExclusive("no-wait", "pin-all")
	cmd.MarkFlagsMutuallyExclusive("no-wait", "policy")
	for _, other := range []string{"no-wait", "from", "image-archive"} {
		cmd.MarkFlagsMutuallyExclusive("rollback", other)
	}

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		hosts, err := where.hosts()
		if err != nil {
			return err
		}
		if len(hosts.Agents) > 0 && archivePath == "" {
			return usageErrorf("--agent needs --image-archive")
		}
		if request.Request, err = shared.request(cmd); err != nil {
			return err
		}
		if from != "" {
			request.From = &k3s.From{Name: from}
			if request.From.Content, err = readUpTo(from, manifest.MaxSize+1); err != nil {
				return err
			}
		}
		if archivePath != "" {
			if request.Archives, err = k3s.FindArchives(archivePath); err != nil {
				return err
			}
		}
		installer := shared.installer(cmd, nil)
		if !noWait {
			if installer, err = shared.connect(cmd); err != nil {
				return err
			}
			switch shared.byPolicy, err = admission.Chosen(cmd.Context(), installer, shared.choice(cmd, admission.IfInUse), request.Request); {
			case err != nil:
				return err
			case shared.byPolicy && (archivePath != "" || from != ""):
				return usageErrorf("the policy takes its image from a registry, and no --image-archive or --from")
			case shared.byPolicy:
				diff, err := admission.Install(cmd.Context(), installer, request.Request, uninstallEarlier(hosts, request.OverwriteEdits))
				return shared.finishInstall(cmd, installer, diff, err)
			}
		}
		outcome, err := k3s.Install(cmd.Context(), installer, hosts, request)
		return shared.finishInstall(cmd, installer, outcome.Diff, reportServers(cmd, outcome, err))
	}
	return cmd
}
