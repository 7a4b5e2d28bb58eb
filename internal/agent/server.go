package agent

import (
	"bufio"
	"encoding/binary"
	"errors"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/frame"
)

const (
	// maxPeers is far more than the CoreDNS of one node needs: one for each upstreams directive.
	maxPeers = 64
	// maxBacklog is how many bytes of replies a peer may leave unread, beyond the socket's own buffer.
	maxBacklog = 128 << 10
	// maxQuery bounds the memory of waiting queries. Real ones are a tenth of it.
	maxQuery = 1232
)

// server takes queries from the peers of one socket.
type server struct {
	listener net.Listener
	relay    *relay

	mu     sync.Mutex
	peers  []*peer
	closed bool
}

type peer struct {
	out     frame.Writer
	heardAt atomic.Int64 // in Unix nanoseconds; 0 before its first query
}

func newServer(listener net.Listener, relay *relay) *server {
	s := &server{listener: listener, relay: relay}
	go s.accept()
	return s
}

func (s *server) close() {
	s.listener.Close()
	s.mu.Lock()
	s.closed = true
	for _, p := range s.peers {
		p.close()
	}
	s.mu.Unlock()
	s.relay.close()
}

func (s *server) accept() {
	for {
		conn, err := s.listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // out of descriptors
			time.Sleep(tick)
		default:
			p := &peer{out: frame.Writer{Conn: conn, Limit: maxBacklog}}
			s.admit(p)
			go s.read(p, conn)
		}
	}
}

// admit makes room by closing the peer that has been quiet longest, so that idle ones lock nobody out.
func (s *server) admit(p *peer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		p.close()
	}
	if len(s.peers) == maxPeers {
		quietest := 0
		for i, other := range s.peers {
			if other.heardAt.Load() < s.peers[quietest].heardAt.Load() {
				quietest = i
			}
		}
		s.peers[quietest].close()
		s.peers = slices.Delete(s.peers, quietest, quietest+1)
	}
	s.peers = append(s.peers, p)
}

// read ends at the first thing that is no query.
func (s *server) read(p *peer, conn net.Conn) {
	defer s.dismiss(p)
	for in := bufio.NewReader(conn); ; {
		var msg dns.Msg
		wire, err := frame.Read(in)
		if err != nil || msg.Unpack(wire) != nil || msg.Response || len(msg.Question) != 1 {
			return
		}
		now := time.Now()
		p.heardAt.Store(now.UnixNano())
		q := &query{peer: p, id: msg.Id, wire: wire, name: strings.ToLower(msg.Question[0].Name), arrivedAt: now}
		// A resolver may trust loopback with updates and zone transfers.
		if qtype := msg.Question[0].Qtype; msg.Opcode != dns.OpcodeQuery || qtype == dns.TypeAXFR || qtype == dns.TypeIXFR || len(wire) > maxQuery {
			refusal, _ := new(dns.Msg).SetRcode(&msg, dns.RcodeRefused).Pack() // its question has just been read
			q.reply(refusal)
		} else if isPing(&msg) {
			s.relay.ping(q, now)
		} else {
			s.relay.send(q, now)
		}
	}
}

var pingQuestion = api.Ping().Question[0]

func isPing(msg *dns.Msg) bool { return !msg.RecursionDesired && msg.Question[0] == pingQuestion }

func (s *server) dismiss(p *peer) {
	p.close()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.peers = slices.DeleteFunc(s.peers, func(other *peer) bool { return other == p })
}

func (p *peer) close() { p.out.Conn.Close() }

// query is a peer's message on its way to the resolver.
type query struct {
	peer *peer
	id   uint16 // the peer's
	wire []byte
	name string // in lower case

	arrivedAt, sentAt time.Time
	repeats           int
	truncated         bool // its whole answer is being fetched
}

// ownID is the one that its channel has given it.
func (q *query) ownID() uint16 { return binary.BigEndian.Uint16(q.wire) }

func (q *query) reply(wire []byte) {
	if len(wire) < headerSize || q.peer.out.Write(q.id, wire) != nil {
		q.peer.close()
	}
}
