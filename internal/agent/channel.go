package agent

import (
	"bufio"
	"encoding/binary"
	"net"
	"slices"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/frame"
)

const (
	maxRepeats = 4
	headerSize = 12
)

// channel is a socket to the resolver, and the queries that wait on it.
type channel struct {
	relay   *relay
	conn    net.Conn
	stream  *frame.Writer // nil for UDP
	waiting map[uint16]*query
	lastID  uint16
	usedAt  time.Time
}

// dial opens a channel for q. If it cannot, it hangs up on q's peer and returns nil.
func (r *relay) dial(q *query) *channel {
	if r.closed {
		return nil
	}
	conn, err := net.DialTimeout(r.network, r.addr.String(), pingTimeout)
	if err != nil {
		r.noteError(err)
		q.peer.close()
		return nil
	}
	c := &channel{relay: r, conn: conn, waiting: map[uint16]*query{}}
	if tcp, ok := conn.(*net.TCPConn); ok {
		// systemd-resolved does not read from a full connection, so only a reset frees its queries.
		_ = tcp.SetLinger(0)
		c.stream = &frame.Writer{Conn: conn, Limit: 2 * maxWaiting * maxQuery}
	}
	go c.read()
	return c
}

func (c *channel) hasRoom() bool { return len(c.waiting) < maxWaiting }

func (c *channel) send(q *query, now time.Time) {
	for c.lastID++; c.waiting[c.lastID] != nil; {
		c.lastID++
	}
	c.waiting[c.lastID], c.usedAt, q.sentAt = q, now, now
	binary.BigEndian.PutUint16(q.wire, c.lastID)
	c.write(q)
}

func (c *channel) write(q *query) {
	var err error
	if c.stream != nil {
		err = c.stream.Write(q.ownID(), q.wire)
	} else {
		_, err = c.conn.Write(q.wire)
	}
	if err != nil {
		c.relay.noteError(err)
		c.conn.Close() // its reader does the rest
	}
}

// tendDatagrams repeats the queries that are due, and forgets those that the resolver has forgotten.
func (c *channel) tendDatagrams(now time.Time) {
	for id, q := range c.waiting {
		switch age := now.Sub(q.sentAt); {
		case age >= c.relay.lifetime:
			delete(c.waiting, id)
		case !q.truncated && q.repeats < maxRepeats && age >= c.relay.repeatAfter<<q.repeats:
			q.sentAt, q.repeats = now, q.repeats+1
			c.write(q)
		}
	}
}

func (c *channel) read() {
	next := c.datagrams()
	if c.stream != nil {
		in := bufio.NewReader(c.conn)
		next = func() ([]byte, error) { return frame.Read(in) }
	}
	for {
		reply, err := next()
		if err != nil {
			c.relay.broke(c, err)
			return
		}
		if len(reply) >= headerSize {
			c.deliver(reply)
		}
	}
}

// datagrams returns a function that reads one, and holds it until the next call.
func (c *channel) datagrams() func() ([]byte, error) {
	var buffer []byte
	return func() ([]byte, error) {
		buffer = slices.Grow(buffer[:0], dns.MaxMsgSize)
		n, err := c.conn.Read(buffer[:cap(buffer)])
		return buffer[:n], err
	}
}

func (c *channel) deliver(reply []byte) {
	const flags, truncated = 2, 0x02
	c.relay.mu.Lock()
	defer c.relay.mu.Unlock()
	switch q := c.waiting[binary.BigEndian.Uint16(reply)]; {
	case q == nil, q.truncated:
	case c.stream == nil && reply[flags]&truncated != 0:
		q.truncated = true
		go c.fetchWhole(q, slices.Clone(reply))
	default:
		c.finish(q, reply)
	}
}

func (c *channel) finish(q *query, reply []byte) {
	q.reply(reply)
	delete(c.waiting, q.ownID())
	c.relay.dispatch(time.Now())
}
