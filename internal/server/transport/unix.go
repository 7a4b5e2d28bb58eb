package transport

import (
	"bufio"
	"net"
	"sync"

	"example.com/coredns-upstreams/internal/frame"
)

const (
	// maxUnixCalls leaves most IDs free, so that a draw soon finds one.
	maxUnixCalls = 16384
	maxUnixQueue = 1 << 20
)

// unix carries all calls on one connection to the node agent, which replies in any order.
type unix struct {
	path  string
	meter Meter

	mu      sync.Mutex
	out     *frame.Writer // nil without a connection
	waiting map[uint16]*Call
	ids     ids
	closed  bool
}

// OpenUnix returns a transport to the socket at path. It does not connect before the first call.
func OpenUnix(path string, meter Meter) Transport { return &unix{path: path, meter: meter} }

func (u *unix) Send(call *Call) {
	if err := u.send(call); err != nil {
		call.Receiver.Receive(nil, err)
	}
}

func (u *unix) send(call *Call) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	reused := u.out != nil
	switch {
	case call.cancelled.Load():
		return nil
	case u.closed:
		return ErrClosed
	case len(u.waiting) >= maxUnixCalls:
		return ErrBusy
	case !reused:
		conn, err := net.Dial("unix", u.path) // it never waits: a full backlog is an error
		if err != nil {
			return err
		}
		u.out, u.waiting = &frame.Writer{Conn: conn, Limit: maxUnixQueue}, map[uint16]*Call{}
		go u.read(conn)
	}
	u.meter.Connected(TCP, reused)
	for call.id = u.ids.next(); u.waiting[call.id] != nil; {
		call.id = u.ids.next()
	}
	if u.out.Write(call.id, call.Query.wire) != nil {
		return ErrBusy
	}
	u.waiting[call.id] = call
	return nil
}

func (u *unix) Cancel(call *Call) {
	call.cancelled.Store(true)
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.waiting[call.id] == call {
		delete(u.waiting, call.id)
	}
}

// Local is nil, since the socket has no address.
func (*unix) Local(*Call) net.Addr { return nil }

func (u *unix) Close() {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.closed = true; u.out != nil {
		u.out.Conn.Close()
	}
}

// read delivers replies until the connection ends, and then its error.
func (u *unix) read(conn net.Conn) {
	in := bufio.NewReader(conn)
	wire, err := frame.Read(in)
	for ; err == nil; wire, err = frame.Read(in) {
		u.deliver(wire)
	}
	conn.Close()
	u.mu.Lock()
	left := u.waiting
	if u.out, u.waiting = nil, nil; u.closed {
		err = ErrClosed
	}
	u.mu.Unlock()
	for _, call := range left {
		call.Receiver.Receive(nil, err)
	}
}

func (u *unix) deliver(wire []byte) {
	reply, err := parseReply(wire, TCP)
	if reply == nil {
		return
	}
	u.mu.Lock()
	call := u.waiting[reply.Id]
	matches := call != nil && answers(reply, call.Query.Question)
	if matches {
		delete(u.waiting, reply.Id)
	}
	u.mu.Unlock()
	if err != nil {
		reply = nil
	}
	if matches {
		call.Receiver.Receive(reply, err)
	}
}
