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

// addSavedAgents logs in to the agents that may hold an archive. It passes over one that has gone, and says so.
func (f *fleet) addSavedAgents(ctx context.Context, hosts Hosts, saved stored.Hosts) (notes []string) {
	for _, one := range slices.DeleteFunc(slices.Clone(saved.Agents), f.has) {
		if err := f.addSavedAgent(ctx, hosts, one); err != nil {
			notes = append(notes, "going on without an agent of the last install: "+err.Error())
		}
	}
	return notes
}

func (f *fleet) addSavedAgent(ctx context.Context, hosts Hosts, saved stored.Host) error {
	host, err := hosts.reach(saved)
	if err != nil {
		return err
	}
	agent, err := f.logIn(ctx, host)
	if err != nil {
		return err
	}
	if err = f.checkMember(agent, true); err == nil {
		f.agents = append(f.agents, agent)
	}
	return err
}

func (f *fleet) has(saved stored.Host) bool {
	return slices.ContainsFunc(f.all(), func(n *node) bool { return n.SSH == saved.SSH || n.Machine.Hostname == saved.Hostname })
}

// remember gives what to save, which is only what recall takes. An agent stays saved until the uninstall, since it may hold an archive.
func (f *fleet) remember(before stored.Hosts) (saved stored.Hosts) {
	var all []stored.Host
	for _, n := range f.all() {
		all = append(all, stored.Host{SSH: n.SSH, Sudo: n.Sudo, Hostname: n.Machine.Hostname})
	}
	notPlain := func(host stored.Host) bool { return !plainHost.MatchString(host.SSH) }
	switch servers := all[:len(f.servers)]; {
	case !slices.ContainsFunc(servers, notPlain):
		saved.Servers = servers
	case servers[0].SSH == "" && len(before.Servers) == 1 && before.Servers[0].Hostname == servers[0].Hostname:
		saved.Servers = before.Servers
	}
	saved.Agents = slices.DeleteFunc(slices.Concat(all[len(f.servers):], slices.DeleteFunc(slices.Clone(before.Agents), f.has)), notPlain)
	if isSavable(f.dir) {
		saved.ManifestsDir = f.dir
	}
	return saved
}
