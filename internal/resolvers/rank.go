package resolvers

import (
	"net/netip"
	"slices"
)

const (
	// Fallback is the Source of the candidates that come from Rules.Fallback.
	Fallback = "fallback"
	// DefaultCount is how many servers are in use at once, unless the Corefile says otherwise.
	DefaultCount = 3
	// DefaultPort is the port of the servers in a file, unless the Corefile says otherwise.
	DefaultPort = 53
)

// Rules decide which of the listed servers can be used.
type Rules struct {
	Port     uint16
	Exclude  []netip.Prefix
	Fallback []netip.AddrPort
	// Ahead and Behind join the list of the source that leads, before and after its own servers.
	Ahead, Behind []netip.AddrPort
	// Named are the paths that the user chose, as opposed to those where a node may keep a file that it does not use.
	Named []string
	// Listens reports whether this process answers at an address. It may be nil.
	Listens func(netip.AddrPort) bool
	// LoopbackAsLastResort admits loopback servers when no source names anything else.
	LoopbackAsLastResort bool
	// AgentOnly admits no server but the node's local resolver.
	AgentOnly bool
}

// Candidate is a server that a source lists.
type Candidate struct {
	Text   string         // as the source spells it
	Addr   netip.AddrPort // not valid when Skip is Invalid
	Source string         // a file's path, or Fallback
	Line   int            // 0 for an address of the Corefile
	Skip   Skip
	Local  bool // Addr is on the node's loopback, and Source is the agent's socket that leads there
	TCP    bool // its file tells the node's own programs to use only TCP
	// StandsIn means that it may be used when the servers of an earlier source are down: the user has named it,
	// or every earlier file is stale.
	StandsIn bool
}

// Rank lists the servers of files, and then the fallbacks, in order of precedence and line.
func (r Rules) Rank(files []File) []Candidate {
	if len(files) > 0 && files[0].socket {
		return r.rankBehindAgent(files[0], files[1:])
	}
	var candidates []Candidate
	afterFresh := false // an earlier file is not stale, and lists a usable server
	for _, file := range files {
		c := Candidate{Source: file.Path, TCP: slices.Contains(file.Options, "use-vc"), StandsIn: !afterFresh || slices.Contains(r.Named, file.Path)}
		for _, server := range file.Nameservers {
			c.Text, c.Addr, c.Line = server.Text, netip.AddrPortFrom(server.Addr, r.Port), server.Line
			candidates = append(candidates, c)
			afterFresh = afterFresh || file.State != Stale && r.judge(c.Addr, false) == Usable
		}
	}
	for _, addr := range r.Fallback {
		candidates = append(candidates, Candidate{Text: addr.String(), Addr: addr, Source: Fallback, StandsIn: true})
	}

	admitLoopback := r.LoopbackAsLastResort &&
		!slices.ContainsFunc(candidates, func(c Candidate) bool { return r.judge(c.Addr, false) == Usable })
	for i, c := range candidates {
		candidates[i].Skip = r.judge(c.Addr, admitLoopback)
	}
	candidates = r.joinLeader(candidates)
	firsts := map[netip.AddrPort]*Candidate{}
	for i := range candidates {
		c := &candidates[i]
		switch first := firsts[c.Addr]; {
		case c.Skip != Usable:
		case first == nil:
			firsts[c.Addr] = c
		default:
			c.Skip, first.StandsIn = Duplicate, first.StandsIn || c.StandsIn
		}
	}
	return candidates
}

// joinLeader adds Ahead and Behind to the first file that lists a usable server. Without one, they are the first fallbacks.
func (r Rules) joinLeader(candidates []Candidate) []Candidate {
	inFiles := candidates[:len(candidates)-len(r.Fallback)]
	source, start, end := Fallback, len(inFiles), len(inFiles)
	if lead := slices.IndexFunc(inFiles, func(c Candidate) bool { return c.Skip == Usable }); lead >= 0 {
		source = inFiles[lead].Source
		start = slices.IndexFunc(inFiles, func(c Candidate) bool { return c.Source == source })
		if after := slices.IndexFunc(inFiles[lead:], func(c Candidate) bool { return c.Source != source }); after >= 0 {
			end = lead + after
		}
	}
	listed := func(addrs []netip.AddrPort) (list []Candidate) {
		for _, addr := range addrs { // loopback here is the pod's own, and meant
			list = append(list, Candidate{Text: addr.String(), Addr: addr, Source: source, Skip: r.judge(addr, true), StandsIn: true})
		}
		return list
	}
	return slices.Concat(candidates[:start], listed(r.Ahead), candidates[start:end], listed(r.Behind), candidates[end:])
}

func (r Rules) rankBehindAgent(socket File, files []File) []Candidate {
	server := socket.Nameservers[0]
	local := Candidate{Text: server.Text, Addr: netip.AddrPortFrom(server.Addr, DefaultPort), Source: socket.Path, Local: true}
	if socket.outranked || slices.ContainsFunc(r.Ahead, func(addr netip.AddrPort) bool { return r.judge(addr, true) == Usable }) {
		local.Skip = Outranked
	}
	r.LoopbackAsLastResort = false // the node's loopback is reached through the socket
	return slices.Insert(r.Rank(files), 0, local)
}

func (r Rules) judge(addr netip.AddrPort, admitLoopback bool) Skip {
	skip := Classify(addr.Addr())
	switch {
	case skip != Usable && skip != Loopback:
		return skip
	case r.Listens != nil && r.Listens(addr):
		return Self
	case slices.ContainsFunc(r.Exclude, func(p netip.Prefix) bool { return p.Contains(addr.Addr()) }):
		return Excluded
	case r.AgentOnly:
		return AgentOnly
	case admitLoopback:
		return Usable
	default:
		return skip
	}
}
