package k3s

import (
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

func notPlain(host stored.Host) bool { return !plainHost.MatchString(host.SSH) }

// isSavable keeps the cluster from choosing where else root reads and writes.
func isSavable(manifestsDir string) bool {
	return path.IsAbs(manifestsDir) && strings.HasSuffix(path.Clean(manifestsDir), "/server/manifests")
}

// recall takes the hosts of the last install, unless the servers are named. It is the one way from saved text to ssh.
func (h Hosts) recall(saved stored.Hosts, progress *install.Progress) (Hosts, error) {
	if !h.Unnamed {
		return h, nil
	}
	if !h.DirGiven && saved.ManifestsDir != "" {
		if h.Dir = saved.ManifestsDir; !isSavable(h.Dir) {
			return h, fmt.Errorf("the folder %.80q, which is saved in the ConfigMap %s, is no server/manifests; name it with --manifests-dir", h.Dir, cluster.DefaultRecordName)
		}
	}
	var hosts []nodefs.Host
	var names []string
	for _, one := range slices.Concat(saved.Servers, saved.Agents) {
		if notPlain(one) {
			return h, fmt.Errorf("the host %.80q, which is saved in the ConfigMap %s, is no plain host name; name the servers with --ssh", one.SSH, cluster.DefaultRecordName)
		}
		hosts = append(hosts, nodefs.Host{SSH: one.SSH, Sudo: one.Sudo || h.Servers[0].Sudo, Batch: h.Servers[0].Batch})
		names = append(names, one.SSH)
	}
	servers := len(saved.Servers)
	h.savedAgents = slices.DeleteFunc(hosts[servers:], func(agent nodefs.Host) bool {
		return slices.ContainsFunc(h.Agents, func(named nodefs.Host) bool { return named.SSH == agent.SSH })
	})
	if here, _ := os.Hostname(); servers > 1 || servers == 1 && saved.Servers[0].Hostname != here {
		h.Servers = hosts[:servers]
		progress.Note("using the servers of the last install: " + strings.Join(names[:servers], ", ") + "; to use others, name each with --ssh")
	}
	return h, nil
}

// remember gives what to save, which is only what recall takes. An agent stays saved until the uninstall, since it may hold an archive.
func (f *fleet) remember(before stored.Hosts) stored.Hosts {
	var all []stored.Host
	for _, n := range f.all() {
		all = append(all, stored.Host{SSH: n.SSH, Sudo: n.Sudo, Hostname: n.Machine.Hostname})
	}
	absent := slices.DeleteFunc(slices.Clone(before.Agents), func(agent stored.Host) bool {
		return slices.ContainsFunc(all, func(host stored.Host) bool { return host.SSH == agent.SSH || host.Hostname == agent.Hostname })
	})
	saved := stored.Hosts{Servers: all[:len(f.servers)], Agents: slices.DeleteFunc(slices.Concat(all[len(f.servers):], absent), notPlain)}
	if slices.ContainsFunc(saved.Servers, notPlain) { // as this machine is not
		saved.Servers = before.Servers
	}
	if isSavable(f.dir) {
		saved.ManifestsDir = f.dir
	}
	return saved
}
