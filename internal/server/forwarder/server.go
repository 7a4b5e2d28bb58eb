package forwarder

import (
	"net/netip"
	"slices"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/server/health"
	"example.com/coredns-upstreams/internal/server/transport"
)

// server is one resolver. The first group of fields never changes; the forwarder's lock guards the rest.
type server struct {
	f          *Forwarder
	addr       netip.AddrPort
	global     bool // its address is globally reachable
	transports map[transport.Network]transport.Transport
	observer   ServerObserver

	health.Server
	role      health.Role
	listingAt time.Time    // when it joined the files, or left them
	servedAt  time.Time    // its last answer to a client
	rootRcode int          // of its last reply about the root
	replay    dns.Question // a client's, to probe it with
	probes    []*call      // and loop checks, that are still listened for
	overdue   []*call      // repeats over TCP, and sends whose clients have left
	check     loopCheck
}

// network is how the server is asked unless there is a reason for TCP.
func (s *server) network() transport.Network {
	if s.f.Options.ForceTCP || s.TCP {
		return transport.TCP
	}
	return transport.UDP
}

func (s *server) rank() int { return slices.Index(s.f.servers, s) }

// owns reports whether a name is in a private zone of the server. Equal servers have none.
func (s *server) owns(name string, now time.Time) bool {
	return s.f.Options.Policy == Sequential && s.f.Env.Private.Covering(s.addr, name, now) != ""
}

// hear notes a reply to a question or a probe.
func (s *server) hear(outcome Outcome, rtt time.Duration, now time.Time) {
	if !outcome.isAnswer() {
		s.Failed(api.Failing)
		return
	}
	wasDown, sentAt := s.IsDown(), now.Add(-rtt)
	if s.role <= health.Leaving && !s.f.worksAfter(nil) { // the network was away
		for _, other := range s.f.line {
			other.StartAfresh(sentAt, now)
		}
	}
	s.Answered(rtt, s.f.silence, now)
	if s.f.news = s.f.news || s.BackAt.Equal(sentAt); wasDown {
		s.f.review(now)
	}
}

// tend passes the verdicts that depend on time, and sends the probes and loop checks that are due.
func (s *server) tend(now time.Time) {
	options, before := &s.f.Options, s.State
	s.Judge(now, options.MaxFails, s.f.silence, options.ReadTimeout)
	if s.f.news = s.f.news || s.State != before; s.IsDown() && before < health.Down {
		for _, other := range s.f.servers { // servers that have died together must not be found one by one
			other.Sent(now)
		}
	}
	if s.checkForLoop(now); options.MaxFails > 0 && !s.Looping {
		s.probe(now)
	}
	isOver := func(c *call) bool {
		if now.Sub(c.sentAt) >= s.f.queryLimit {
			c.cancel()
		}
		return c.over
	}
	s.probes, s.overdue = slices.DeleteFunc(s.probes, isOver), slices.DeleteFunc(s.overdue, isOver)
}

// listenFor bounds the overdue calls and their connections, which a dead zone would leave open by the thousand.
func (s *server) listenFor(c *call) {
	const maxOverdue = 512
	if s.overdue = append(s.overdue, c); len(s.overdue) > maxOverdue {
		s.overdue[0].cancel()
		s.overdue = s.overdue[1:]
	}
}

// probe asks for the root and for a real name in turn, since some servers answer only one of them.
func (s *server) probe(now time.Time) {
	options := &s.f.Options
	number := s.NextProbe(now, options.ProbeInterval)
	if number == 0 {
		return
	}
	msg := new(dns.Msg).SetQuestion(options.ProbeName, dns.TypeNS)
	msg.RecursionDesired = options.ProbeRecursion
	if number%2 == 0 && s.replay.Name != "" && s.replay.Qtype < dns.TypeIXFR {
		msg.Question[0], msg.RecursionDesired = s.replay, true
	}
	if s.ProbeLost() {
		s.observer.ProbeFailed()
	}
	s.sendOwn(msg, now, func(c *call, now time.Time) {
		outcome := Classify(c.reply, c.Query.Question.Qtype)
		if c.Query.Question.Name == "." {
			s.rootRcode = c.reply.Rcode
		}
		if s.replay.Name == "" && s.rank() == 0 { // it may serve only its own zones, and no client has tried that yet
			outcome = Denied
		}
		s.learn(c.Query.Question.Name, c.Query.Question == s.replay && IsPrivate(c.reply), now)
		s.hear(outcome, now.Sub(c.sentAt), now)
	})
}

// sendOwn sends a message that is no client's. One that is too long to send gets no reply.
func (s *server) sendOwn(msg *dns.Msg, now time.Time, replied func(*call, time.Time)) {
	if message := new(transport.Query); message.Pack(msg) == nil {
		s.probes = append(s.probes, s.call(message, s.network(), now, func(c *call, err error, now time.Time) {
			if err == nil {
				replied(c, now)
			}
		}))
	}
}
