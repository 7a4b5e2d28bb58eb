package cause

// Cause is the kind of a Verdict. Causes appear in JSON, so they never change.
type Cause string

// The causes. docs/lookup.md explains each.
const (
	Fine            Cause = "none"
	Cached          Cause = "cached"
	OtherPlugin     Cause = "other-plugin"
	Forwarded       Cause = "forward"
	ForwardOrder    Cause = "forward-order"
	Unknown         Cause = "unknown-everywhere"
	ReplicasDiffer  Cause = "replicas-differ"
	ResolverOrder   Cause = "resolver-order"
	ResolverDown    Cause = "resolver-down"
	LocalResolver   Cause = "local-resolver"
	NoResolver      Cause = "no-resolver"
	Intermittent    Cause = "intermittent"
	Blocked         Cause = "blocked"
	NoSuchType      Cause = "no-such-type"
	BrokenAlias     Cause = "broken-alias"
	NotInCluster    Cause = "not-in-cluster"
	SearchPath      Cause = "search-path"
	HostAlias       Cause = "host-alias"
	NotClusterDNS   Cause = "not-cluster-dns"
	ReplicaNotAsked Cause = "replica-not-asked"
	Unexplained     Cause = "unexplained"
)

// Verdict is what a lookup comes to. Its texts may hold what came from the network.
type Verdict struct {
	// Resolves says that every replica resolves the name. There may still be a Cause to know of.
	Resolves bool   `json:"resolves"`
	Cause    Cause  `json:"cause"`
	Sentence string `json:"sentence"`
	Fix      string `json:"fix,omitempty"`
}

func fails(cause Cause, sentence, fix string) Verdict { return Verdict{false, cause, sentence, fix} }

func resolves(cause Cause, sentence, fix string) Verdict { return Verdict{true, cause, sentence, fix} }
