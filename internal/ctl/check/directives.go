package check

import (
	"slices"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/corefile"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/resolvers"
)

// inCorefile reports whether the directive itself names a server. The replica shows it under the file that it joins.
func inCorefile(r snapshot.Replica, c state.Candidate) bool {
	file, err := corefile.Parse(r.Instance.Corefile)
	if err != nil {
		return false
	}
	return slices.ContainsFunc(slices.Concat(file.Find(api.UpstreamsPlugin), file.Find(api.ForwardPlugin)), func(d corefile.Directive) bool {
		ahead, files, behind := d.Sources()
		return len(files) > 0 && slices.ContainsFunc(slices.Concat(ahead, behind), func(word string) bool {
			server, _ := resolvers.ParseServer(word) // Sources has checked it
			return server.String() == c.Address
		})
	})
}

// refusedDirective finds a misspelt name while the pods still run the Corefile from before it. It takes a
// refused reload too, since an image may have plugins of its own.
func (s facts) refusedDirective(instance cluster.Instance) (name corefile.Token, found bool) {
	file, err := corefile.Parse(instance.Corefile)
	replicas := s.ReplicasOf(instance)
	i := slices.IndexFunc(replicas, func(r snapshot.Replica) bool { return r.Instance.Image() == instance.Image() && r.FailedReloads > 0 })
	if err != nil || i < 0 {
		return name, false
	}
	for _, word := range file.Unknown() {
		if !slices.Contains(replicas[i].Plugins, word.Text) {
			return word, true
		}
	}
	return name, false
}
