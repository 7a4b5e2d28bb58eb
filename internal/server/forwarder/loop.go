package forwarder

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/server/health"
	"example.com/coredns-upstreams/internal/server/timing"
	"example.com/coredns-upstreams/internal/server/transport"
)

const (
	loopProof   = "this query came back to the cluster that sent it"
	maxUnproven = 3 // checks in a row without a proof end a verdict of looping
)

// Identity is what the replicas of one cluster share. A loop check carries it, so that any of them
// knows the check for its own, and another cluster's replicas pass it on.
type Identity struct{ infix string }

// NewIdentity derives an identity from a cluster's CA bundle, or makes one up where there is none.
func NewIdentity(bundle []byte) Identity {
	if len(bundle) == 0 {
		bundle = []byte(rand.Text())
	}
	sum := sha256.Sum256(bundle)
	return Identity{"." + hex.EncodeToString(sum[:8]) + ".upstreams-loop-check."}
}

// LoopCheck returns a new check. The nonce gets it past every cache on the way.
func (id Identity) LoopCheck(nonce uint64, zone string) *dns.Msg {
	name := strconv.FormatUint(nonce, 36) + id.infix + strings.TrimPrefix(zone, ".")
	return new(dns.Msg).SetQuestion(name, dns.TypeTXT)
}

// AnswerLoopCheck returns the reply to a query that must never be forwarded, and nil for any other.
func (id Identity) AnswerLoopCheck(query *dns.Msg) *dns.Msg {
	question := &query.Question[0]
	var reply *dns.Msg
	switch {
	case question.Qtype == dns.TypeTXT && strings.Contains(strings.ToLower(question.Name), id.infix):
		reply = new(dns.Msg).SetReply(query)
		header := dns.RR_Header{Name: question.Name, Rrtype: dns.TypeTXT, Class: dns.ClassINET}
		reply.Answer = []dns.RR{&dns.TXT{Hdr: header, Txt: []string{loopProof}}}
	case question.Qtype == dns.TypeHINFO && stockLoopName.MatchString(question.Name):
		// The loop plugin ends the process when this name returns twice, which one send through a
		// stub that retries is enough for.
		reply = new(dns.Msg).SetRcode(query, dns.RcodeNameError)
	default:
		return nil
	}
	reply.RecursionAvailable = true
	return reply
}

// stockLoopName is the loop plugin's: two random 62-bit numbers in front of the zone.
var stockLoopName = regexp.MustCompile(`^\d{8,}\.\d{8,}\.`)

// ProvesLoop reports whether the reply to a check is this cluster's own.
func ProvesLoop(reply *dns.Msg) bool { return strings.Contains(reply.String(), loopProof) }

// loopCheck is the course of a server's loop checks.
type loopCheck struct {
	heldAt, sentAt time.Time // heldAt: since when it is unchecked
	replied        bool      // to any check
	unproven       int
}

// checkForLoop keeps a server unchecked until a check has a reply, or for a moment after it has come up: what
// replies at an address that was dead may be this cluster's own DNS. A server that begins to loop is late.
func (s *server) checkForLoop(now time.Time) {
	check, grace, gap := &s.check, timing.CheckGrace, timing.CheckGap
	if s.addr.Addr().IsLoopback() {
		grace = timing.LoopbackCheckGrace
	}
	if check.heldAt.IsZero() || s.IsDown() {
		check.heldAt = now
	}
	if s.Unchecked = !check.replied && now.Sub(check.heldAt) < grace; s.Looping || s.IsLate(now) {
		gap = timing.DoubtCheckGap
	} else if s.Unchecked {
		gap = timing.CheckGrace / 2 // in case the first is lost
	}
	if now.Sub(check.sentAt) < gap {
		return
	}
	check.sentAt, check.unproven, s.Looping = now, check.unproven+1, s.Looping && check.unproven < maxUnproven
	s.sendOwn(s.f.Env.Identity.LoopCheck(s.f.Env.Random.Uint64(), s.f.Options.LoopZone), now, func(c *call, now time.Time) {
		if ProvesLoop(c.reply) { // its replies were our own, so reset its health
			s.Looping, check.unproven, s.Health = true, 0, health.Health{}
		} else if !transport.IsError(c.reply.Rcode) && c.sentAt.Equal(check.sentAt) { // an older check must not undo a proof
			s.Looping = false
		}
		check.replied, s.Unchecked = true, false
		s.f.review(now)
	})
}
