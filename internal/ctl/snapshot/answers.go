package snapshot

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/ctl/cluster"
)

// DefaultName is reserved by IANA, and has an address.
const DefaultName = "example.com"

// Answer is how a replica answers a name, or why it could not be asked.
type Answer struct {
	Replica Replica
	Name    string
	Result
	Err error
}

// Failure says in a word or two why there is no address. It is empty if there is one.
func (a Answer) Failure() string {
	if a.Err != nil {
		return a.Err.Error()
	}
	return Failure(a.Fresh().Answer)
}

// Failure is that of a reply.
func Failure(a api.Answer) string {
	switch a.Outcome {
	case api.Resolved:
		return ""
	case api.NoData:
		return "it has no address"
	default:
		return cmp.Or(a.Rcode, a.Detail)
	}
}

// AskAll puts the question, with each of the names in turn, to each of the replicas.
func AskAll(ctx context.Context, c *cluster.Client, replicas []Replica, question Question, names ...string) (answers []Answer) {
	for _, r := range replicas {
		for _, name := range names {
			answers = append(answers, Answer{Replica: r, Name: name})
		}
	}
	_ = ForEach(answers, func(a *Answer) error { // each failure is its answer's own
		if a.Err = a.Replica.Err; a.Replica.Running() {
			own := question
			own.Name = a.Name
			a.Result, a.Err = a.Replica.ask(ctx, c, own)
		}
		return nil
	})
	return answers
}

// InternalName is one that every cluster has.
func (s *Snapshot) InternalName() string {
	return "kubernetes.default.svc." + ClusterDomain(s.DNS.Instances[0].Corefile)
}

// AskExpected asks each ready replica, as a pod would, for the internal name and for others that must resolve.
// It asks sidecars for those others too.
func (s *Snapshot) AskExpected(ctx context.Context, c *cluster.Client, names ...string) {
	throughCache := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !s.DNS.AlikeInCache(name) })
	// A CoreDNS that the user has named need not be the cluster's.
	if s.Target.CoreDNS == "" || strings.Contains(s.DNS.Instances[0].Corefile, api.KubernetesPlugin) {
		names = slices.Compact(append([]string{s.InternalName()}, names...))
	}
	plain := Question{Plain: true}
	s.Expected = append(AskAll(ctx, c, s.Ready(), plain, names...), AskAll(ctx, c, s.differingSidecars(), plain, throughCache...)...)
}

// AskGiven has each replica put the user's names to each of its resolvers too.
func (s *Snapshot) AskGiven(ctx context.Context, c *cluster.Client, question Question, names ...string) {
	s.Given = AskAll(ctx, c, s.Replicas, question, names...)
}

// ReadAll gives every command the same ground for its verdict: Everything, and the names that the install has saved.
func ReadAll(ctx context.Context, c *cluster.Client) (*Snapshot, error) {
	s, err := Read(ctx, c, Everything)
	if err == nil {
		s.AskExpected(ctx, c, s.Record.Saved().VerifyNames...)
	}
	return s, cmp.Or(err, ctx.Err())
}
