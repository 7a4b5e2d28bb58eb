package transport

import (
	"context"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// openStreams counts the connections of the whole process, since that is what has a limit.
var openStreams atomic.Int64

// maxStreams leaves a quarter of the descriptors to UDP and to clients, and bounds the memory of readers.
var maxStreams = sync.OnceValue(func() int64 {
	limit := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // if it fails, the usual limit stands
	return int64(min(limit.Cur/4*3, 4096))
})

// tcp gives each call a connection to itself, because most servers work through a connection one
// query at a time.
type tcp struct {
	Options
	addr  netip.AddrPort
	meter Meter

	mu      sync.Mutex
	streams map[*stream]struct{}
	idle    []*stream // the last is used first, so that the others can expire
	closed  bool
}

func (t *tcp) Send(call *Call) {
	if s := t.takeIdle(); s != nil && s.reuse(call) {
		t.meter.Connected(TCP, true)
		return
	}
	t.connect(call)
}

// Cancel closes the connection: one that owes a reply may be dead, or stuck behind that query.
func (*tcp) Cancel(call *Call) {
	call.cancelled.Store(true)
	if s := call.stream.Load(); s != nil && s.release(call) {
		s.close()
	}
}

func (*tcp) Local(call *Call) net.Addr {
	if s := call.stream.Load(); s != nil {
		return s.local()
	}
	return nil
}

func (t *tcp) Close() {
	t.mu.Lock()
	t.closed = true
	streams := slices.Collect(maps.Keys(t.streams))
	t.mu.Unlock()
	for _, s := range streams {
		s.close()
	}
}

func (t *tcp) takeIdle() *stream {
	t.mu.Lock()
	defer t.mu.Unlock()
	for len(t.idle) > 0 {
		s := t.idle[len(t.idle)-1]
		t.idle = t.idle[:len(t.idle)-1]
		if s.expiry.Stop() {
			return s
		}
	}
	return nil
}

func (t *tcp) putIdle(s *stream) {
	t.mu.Lock()
	defer t.mu.Unlock()
	keep := t.Expire
	if t.MaxAge > 0 {
		keep = min(keep, t.MaxAge-time.Since(s.openedAt))
	}
	if keep <= 0 || t.MaxIdleConns > 0 && len(t.idle) >= t.MaxIdleConns {
		s.close()
		return
	}
	s.expiry = time.AfterFunc(keep, s.close)
	t.idle = append(t.idle, s)
}

// connect sends call on a new connection.
func (t *tcp) connect(call *Call) {
	ctx, cancel := context.WithCancel(context.Background())
	s := &stream{openedAt: time.Now(), close: cancel}
	if err := t.admit(s); err != nil {
		cancel()
		call.Receiver.Receive(nil, err)
		return
	}
	t.meter.Connected(TCP, false)
	frame := s.take(call)
	go func() {
		served, err := t.serve(ctx, s, frame)
		cancel()
		call, closed := s.end(), t.forget(s)
		switch {
		case call == nil:
		case closed:
			call.Receiver.Receive(nil, ErrClosed)
		case served && err != ErrGarbled: //nolint:errorlint // it is never wrapped
			t.connect(call) // a server may close a connection after any answer
		default:
			call.Receiver.Receive(nil, err)
		}
	}()
}

func (t *tcp) admit(s *stream) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return ErrClosed
	}
	if openStreams.Add(1) > maxStreams() {
		openStreams.Add(-1)
		return ErrBusy
	}
	t.streams[s] = struct{}{}
	return nil
}

func (t *tcp) forget(s *stream) (closed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	openStreams.Add(-1)
	delete(t.streams, s)
	if i := slices.Index(t.idle, s); i >= 0 {
		s.expiry.Stop()
		t.idle = slices.Delete(t.idle, i, i+1)
	}
	return t.closed
}

// serve connects, sends the first frame and delivers replies until the connection ends.
func (t *tcp) serve(ctx context.Context, s *stream, frame []byte) (served bool, err error) {
	source, err := t.source(t.addr)
	if err != nil {
		return false, err
	}
	socket, err := new(net.Dialer).DialTCP(ctx, string(TCP), source, t.addr)
	if err != nil {
		return false, err
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	s.socket.Store(socket)
	if _, err := socket.Write(frame); err != nil {
		return false, err
	}
	for ; ; served = true {
		call, reply, err := s.awaitReply()
		if err != nil {
			return served, err
		}
		t.putIdle(s)
		call.Receiver.Receive(reply, nil)
	}
}
