// Package timing holds every duration of the query core, each with its reason.
package timing

import "time"

// How long a query waits. A server's quickest round trip is added to the first four.
const (
	// Patience is how long a server that is up holds a query. Recursion rarely takes longer.
	Patience = time.Second
	// OpinionWait is how long a second opinion holds a denial. A server answers for its own zones quickly.
	OpinionWait = 250 * time.Millisecond
	// BriefWait is the least that a degraded server holds a query, and the most that one that is down holds
	// an error. A lookup with two search domains pays it three times.
	BriefWait = 40 * time.Millisecond
	// ConnectWait is how long TCP may take to connect. A firewall that drops it never says so.
	ConnectWait = 250 * time.Millisecond
	// QueryLimit is just under the 5 s that clients wait. A third server gets as long as it does from forward.
	QueryLimit = 4800 * time.Millisecond
	// QueryMargin leaves time for another server after a long read_timeout.
	QueryMargin = 500 * time.Millisecond
	// JoinLimit is how long identical questions join a query. A later one would find its repeats spent.
	JoinLimit = 500 * time.Millisecond
	// QueryTick is the time between looks at the waiting queries. A timer for each would cost more.
	QueryTick = 5 * time.Millisecond
	// ShedGap is the least mean time between queries that give way to new ones. A flood that came faster
	// would all be sent upstream, which costs far more than refusing it.
	ShedGap = 400 * time.Microsecond
)

// When a question is repeated.
const (
	// MinRepeatDelay keeps scheduling noise from causing repeats.
	MinRepeatDelay = 10 * time.Millisecond
	// UnknownDelay stands in for the usual time of a server that has answered no client yet.
	UnknownDelay = 100 * time.Millisecond
	// RepeatGap is the time between repeats that are not early. It fits one into Patience.
	RepeatGap = 500 * time.Millisecond
)

// How a server is judged.
const (
	// Tick is the time between looks at the servers. It is the most by which a probe or a verdict is late.
	Tick = 25 * time.Millisecond
	// Silence is longer than a radio link stalls or a CPU quota pauses.
	Silence = 500 * time.Millisecond
	// ProbeGap fits four probes into Silence, so that a few lost packets condemn nobody.
	ProbeGap = 100 * time.Millisecond
	// IdleProbeGap is the time between probes while nothing is in doubt.
	IdleProbeGap = 4 * time.Second
	// HalfLife is how fast the questions that a server left to another are forgotten.
	HalfLife = 5 * time.Second
)

// What is learned of zones.
const (
	// PrivateMemory is how long a private zone is remembered without use. A nightly job must still find it.
	PrivateMemory = 48 * time.Hour
	// ShortMemory is how long it counts that a server denied a zone's name as the first did, or left one to another.
	ShortMemory = time.Minute
	// OpinionRound follows that for a second opinion, or one missing name could hide a server's own names for ever.
	// It outlasts the NXDOMAIN in a `cache 30`.
	OpinionRound = 35 * time.Second
	// Burst is how long after a zone was learned that its use still belongs to the same lookup.
	Burst = time.Second
)

// Loop checks. Each one travels to the root servers, so they are rare.
const (
	// CheckGrace is the longest that a first check without a reply keeps a server out.
	CheckGrace = 150 * time.Millisecond
	// LoopbackCheckGrace is longer, because a server on loopback is the likeliest to loop.
	LoopbackCheckGrace = 400 * time.Millisecond
	// CheckGap is the time between checks of a server that behaves.
	CheckGap = 30 * time.Second
	// DoubtCheckGap is the time between checks of one that loops, or is late.
	DoubtCheckGap = 2 * time.Second
)

// RewriteGrace is how long an emptied file may just be in the middle of a rewrite, and how long real
// queries get to expose a new server that answers only probes.
const RewriteGrace = 3 * time.Second

// The node's local resolver.
const (
	// LocalLimit ends a wait so early that the client's retry is there when systemd-resolved retries, after 5 s.
	LocalLimit = 4500 * time.Millisecond
	// MulticastWait is how long DNS gets, for a name for which systemd-resolved also waits for its neighbours.
	MulticastWait = 250 * time.Millisecond
	// LocalMemory is how long the private zones of an agent that has left are kept. It may be restarting.
	LocalMemory = time.Minute
)

// Sockets.
const (
	// MinPortAge bounds how fast source ports change under load. Each costs system calls here, and a
	// connection-tracking entry on the node.
	MinPortAge = 50 * time.Millisecond
	// MaxPortAge bounds the time that a forger has to find a port (RFC 5452).
	MaxPortAge = time.Second
	// GarbledWait is how long a reply that does not parse may be followed by one that does.
	GarbledWait = 100 * time.Millisecond
)
