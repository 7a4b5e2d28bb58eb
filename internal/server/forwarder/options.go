package forwarder

import (
	"net/netip"
	"time"

	"example.com/coredns-upstreams/internal/resolvers"
	"example.com/coredns-upstreams/internal/server/transport"
)

// Policy says which active server is asked first.
type Policy string

// The policies. Only Sequential prefers the answer of an earlier server.
const (
	Sequential Policy = "sequential"
	Random     Policy = "random"
	RoundRobin Policy = "round_robin"
)

// Options are the settings of a forwarder. Those that forward also has mean what they mean there.
type Options struct {
	Count         int
	Policy        Policy
	Hedge         bool
	SecondOpinion bool
	ForceTCP      bool
	PreferUDP     bool
	MaxConcurrent int // 0: no limit
	MaxFails      int // 0: no server is ever down, or probed
	ReadTimeout   time.Duration
	Failover      []int // reply codes that send a query on to the next server
	MaxAttempts   int   // sends without a reply, for each query; 0: no limit
	FailFast      bool  // in an outage, fail queries without asking
	Transport     transport.Options

	ProbeInterval  time.Duration // between the probes of a server that is down
	ProbeName      string
	ProbeRecursion bool
	// LoopZone is a zone whose names, should they come back, reach this plugin.
	LoopZone string
}

// Defaults returns the options of a bare `upstreams .`.
func Defaults() Options {
	return Options{
		Count:          resolvers.DefaultCount,
		Policy:         Sequential,
		Hedge:          true,
		SecondOpinion:  true,
		MaxConcurrent:  3000,
		MaxFails:       2,
		ReadTimeout:    2 * time.Second,
		Transport:      transport.Options{Expire: 10 * time.Second},
		ProbeInterval:  500 * time.Millisecond,
		ProbeName:      ".",
		ProbeRecursion: true,
		LoopZone:       ".",
	}
}

// Event is something that a forwarder counts.
type Event int

// The events.
const (
	HedgeSent Event = iota
	HedgeWon
	HedgeDenied
	Failover
	Shed
	NoneHealthy // a query found only servers that are down
)

// Observer is told what a forwarder does. All but Watch, Replied and Forget may be called under the lock
// that queries take, and must never wait.
type Observer interface {
	Count(Event)
	// Changed means that Statuses may have.
	Changed()
	// Watch is called when a server becomes known.
	Watch(netip.AddrPort) ServerObserver
}

// ServerObserver is told about one server, until Forget.
type ServerObserver interface {
	transport.Meter
	Replied(rcode int, rtt time.Duration)
	ProbeFailed()
	// Learned means that a zone has turned out to be private to the server.
	Learned(zone string)
	// Disagreed means that the server denied a name that an earlier one resolved.
	Disagreed()
	Forget()
}
