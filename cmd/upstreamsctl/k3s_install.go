package main

import (
	"github.com/spf13/cobra"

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
	var from, archivePath string
	k, shared := addK3sFlags(cmd), addInstallFlags(cmd)
	k.addOverwriteFlag(cmd)
	flags := cmd.Flags()
	flags.StringVar(&archivePath, "image-archive", "", "copy the image to the nodes from this `path`, an archive or a folder of them, instead of pulling it")
	flags.StringArrayVar(&k.agents, "agent", nil, "an agent that is to get the archive too, as the `host` that ssh takes (repeatable)")
	flags.BoolVar(&k.request.AcceptBase, "accept-base", false, "go on from the coredns.yaml that k3s has written since the install")
	flags.BoolVar(&k.noWait, "no-wait", false, "write the last step at once, without a cluster; on a running server that can drop queries")
	flags.StringVar(&from, "from", "", "start from this `file`, a coredns.upstreams.yaml or a coredns.yaml, instead of the servers' own")
	cmd.MarkFlagsMutuallyExclusive("image", "image-archive")
	cmd.MarkFlagsMutuallyExclusive("no-wait", "pin-all")
	cmd.MarkFlagsMutuallyExclusive("no-wait", "policy")
	for _, other := range []string{"no-wait", "from", "image-archive"} {
		cmd.MarkFlagsMutuallyExclusive("rollback", other)
	}

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if len(k.agents) > 0 && archivePath == "" {
			return usageErrorf("--agent needs --image-archive")
		}
		if from != "" {
			k.request.From = &k3s.From{Name: from}
			if k.request.From.Content, err = readUpTo(from, manifest.MaxSize+1); err != nil {
				return err
			}
		}
		if archivePath != "" {
			if k.request.Archives, err = k3s.FindArchives(archivePath); err != nil {
				return err
			}
		}
		return runInstall(cmd, shared, k)
	}
	return cmd
}
