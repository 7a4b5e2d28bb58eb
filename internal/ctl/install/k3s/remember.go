package k3s

import (
	"context"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/nodefs"
	"example.com/coredns-upstreams/internal/ctl/stored"
)

const plainName = `[A-Za-z0-9_][A-Za-z0-9_.-]*`

// plainHost is all that is taken from the cluster for ssh. A "--" before it is not enough: ssh puts the user
// and the host into its ProxyCommand and its Match exec, where a shell reads them.
var plainHost = regexp.MustCompile(`^(ssh://)?(` + plainName + `@)*(` + plainName + `|[0-9A-Fa-f:.]+|\[[0-9A-Fa-f:.]+\])(:[0-9]+)?$`)

// isSavable keeps the cluster from choosing where else root reads and writes.
func isSavable(manifestsDir string) bool {
	return path.IsAbs(manifestsDir) && strings.HasSuffix(path.Clean(manifestsDir), "/server/manifests")
}

// reach is the one way from saved text to ssh.
func (h Hosts) reach(saved stored.Host) (nodefs.Host, error) {
	if !plainHost.MatchString(saved.SSH) {
		return nodefs.Host{}, fmt.Errorf("the host %.80q, which is saved in the ConfigMap %s, is no plain host name", saved.SSH, cluster.DefaultRecordName)
	}
	return nodefs.Host{SSH: saved.SSH, Sudo: saved.Sudo || h.Servers[0].Sudo}, nil
}

// recall takes the servers of the last install, unless they are named. hostname is this machine's.
func (h Hosts) recall(saved stored.Hosts, hostname string) (Hosts, error) {
	if !h.Unnamed {
		return h, nil
	}
	if !h.DirGiven && saved.ManifestsDir != "" {
		if !isSavable(saved.ManifestsDir) {
			return h, fmt.Errorf("the folder %.80q, which is saved in the ConfigMap %s, is no server/manifests; name it with --manifests-dir", saved.ManifestsDir, cluster.DefaultRecordName)
		}
		h.Dir = saved.ManifestsDir
	}
	if len(saved.Servers) == 0 || len(saved.Servers) == 1 && saved.Servers[0].Hostname == hostname {
		return h, nil
	}
	var servers []nodefs.Host
	for _, one := range saved.Servers {
		host, err := h.reach(one)
		if err != nil {
			return h, fmt.Errorf("%w; name the servers with --ssh", err)
		}
		servers = append(servers, host)
	}
	h.Servers = servers
	return h, nil
}

// recallHere also shows where the command will log in although nobody has named the place.
func (h Hosts) recallHere(saved stored.Hosts, progress *install.Progress) (Hosts, error) {
	hostname, _ := os.Hostname()
	h, err := h.recall(saved, hostname)
	if err == nil && h.Unnamed && h.Servers[0].SSH != "" {
		var names []string
		for _, host := range h.Servers {
			names = append(names, host.SSH)
		}
		progress.Note("using the servers of the last install: " + strings.Join(names, ", ") + "; to use others, name each with --ssh")
	}
	return h, err
}

// savedHosts gives none where the record cannot be read: a command that needs the record says so itself.
func savedHosts(ctx context.Context, client *cluster.Client) stored.Hosts {
	record, _ := stored.Load(ctx, client.Only(deploymentName))
	return record.Hosts
}

// addSavedAgents logs in to the agents that may hold an archive. It passes over one that has gone, and says so.
func (f *fleet) addSavedAgents(ctx context.Context, hosts Hosts, saved stored.Hosts, m members) (notes []string) {
	for _, one := range saved.Agents {
		if slices.ContainsFunc(f.nodes(), func(n *node) bool { return n.SSH == one.SSH || n.machine.Hostname == one.Hostname }) {
			continue
		}
		if err := f.addSavedAgent(ctx, hosts, one, m); err != nil {
			notes = append(notes, "going on without an agent of the last install: "+err.Error())
		}
	}
	return notes
}

func (f *fleet) addSavedAgent(ctx context.Context, hosts Hosts, saved stored.Host, m members) error {
	host, err := hosts.reach(saved)
	if err != nil {
		return err
	}
	agent, err := openNode(ctx, host, f.dir)
	if err != nil {
		return err
	}
	if err := m.checkMember(agent, true); err != nil {
		agent.Close()
		return err
	}
	f.agents = append(f.agents, agent)
	return nil
}

// remember gives what to save. An agent stays saved until the uninstall, since it may hold an archive.
func (f *fleet) remember(before stored.Hosts) (saved stored.Hosts, notes []string) {
	plain := func(nodes []*node) (hosts []stored.Host) {
		for _, n := range nodes {
			if plainHost.MatchString(n.SSH) {
				hosts = append(hosts, stored.Host{SSH: n.SSH, Sudo: n.Sudo, Hostname: n.machine.Hostname})
			} else if n.SSH != "" {
				notes = append(notes, fmt.Sprintf("%q is no plain host name and is not saved, so later commands need it again", n.SSH))
			}
		}
		return hosts
	}
	saved = stored.Hosts{Servers: plain(f.nodes()[:len(f.servers)]), Agents: plain(f.agents)}
	if isSavable(f.dir) {
		saved.ManifestsDir = f.dir
	} else {
		notes = append(notes, fmt.Sprintf("%q is no full path to a server/manifests and is not saved, so later commands need it again", f.dir))
	}
	switch {
	case f.servers[0].SSH == "" && len(before.Servers) == 1 && before.Servers[0].Hostname == f.servers[0].machine.Hostname:
		saved.Servers = before.Servers
	case len(saved.Servers) < len(f.servers):
		saved.Servers = nil
	}
	for _, old := range before.Agents {
		again := func(now stored.Host) bool { return now.SSH == old.SSH || now.Hostname == old.Hostname }
		if plainHost.MatchString(old.SSH) && !slices.ContainsFunc(slices.Concat(saved.Servers, saved.Agents), again) {
			saved.Agents = append(saved.Agents, old)
		}
	}
	return saved, notes
}
