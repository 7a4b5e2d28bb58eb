package check

import (
	"slices"

	"example.com/coredns-upstreams/internal/corefile"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

// refusedDirective finds a misspelt name while the pods still run the Corefile from before it. It takes a
// refused reload too, since an image may have plugins of its own.
func (s facts) refusedDirective(instance cluster.Instance) (name corefile.Token, found bool) {
	file, err := corefile.Parse(instance.Corefile)
	replicas := s.ReplicasOf(instance)
	i := slices.IndexFunc(replicas, func(r snapshot.Replica) bool { return r.Instance.Image() == instance.Image() && r.FailedReloads > 0 })
	if err != nil || i < 0 {
		return name, false
	}
	for _, block := range file.Blocks {
		if _, isSnippet := block.Snippet(); isSnippet {
			continue
		}
		for _, d := range file.Expand(block.Directives) {
			if !corefile.Known(d.Name.Text) && !slices.Contains(replicas[i].Plugins, d.Name.Text) {
				return d.Name, true
			}
		}
	}
	return name, false
}
