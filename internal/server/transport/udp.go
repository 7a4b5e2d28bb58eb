package transport

import (
	"maps"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/coredns-upstreams/internal/server/timing"
)

// Calls share sockets, so their number bounds neither file descriptors nor goroutines. Source ports
// change often, to make replies hard to forge (RFC 5452).
const (
	portCount = 8 // in use at once, for each server
	portUses  = 8 // before a port is given up, if it is old enough
	// portCrowd replies at once still fit a socket's default receive buffer.
	portCrowd = 128
	// maxSockets stops the changing of ports while a silent server keeps old ones open.
	maxSockets = 48
)

type udp struct {
	Options
	addr  netip.AddrPort
	meter Meter
	slots []atomic.Pointer[port]

	mu     sync.Mutex
	ports  map[*port]struct{} // every open one, retired ones too
	closed bool
}

func newUDP(options Options, addr netip.AddrPort, meter Meter) *udp {
	count := portCount
	if options.MaxIdleConns > 0 {
		count = min(count, options.MaxIdleConns)
	}
	return &udp{Options: options, addr: addr, meter: meter, slots: make([]atomic.Pointer[port], count), ports: map[*port]struct{}{}}
}

func (u *udp) Send(call *Call) {
	now := time.Now()
	slot := &u.slots[rand.N(len(u.slots))]
	port := slot.Load()
	reused := port != nil && u.enrolIfFresh(port, call, now)
	if !reused {
		var err error
		if port, reused, err = u.changePort(slot, call, now); err != nil {
			call.Receiver.Receive(nil, err)
			return
		}
	}
	u.meter.Connected(UDP, reused)
	if call.cancelled.Load() {
		port.remove(call, call.id)
		return
	}
	buffer := datagrams.Get().(*datagram)
	err := writeNow(port.raw, call.Query.appendWire(buffer[:0], call.id))
	datagrams.Put(buffer)
	if err != nil && port.remove(call, call.id) {
		call.Receiver.Receive(nil, err)
	}
}

func (*udp) Cancel(call *Call) {
	call.cancelled.Store(true)
	if port := call.port.Load(); port != nil {
		port.remove(call, call.id)
	}
}

func (*udp) Local(call *Call) net.Addr {
	if port := call.port.Load(); port != nil {
		return port.socket.LocalAddr()
	}
	return nil
}

func (u *udp) Close() {
	u.mu.Lock()
	u.closed = true
	ports := slices.Collect(maps.Keys(u.ports))
	u.mu.Unlock()
	for _, port := range ports {
		port.fail(ErrClosed)
	}
}

func (u *udp) enrolIfFresh(p *port, call *Call, now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	worn := p.uses >= portUses && now.Sub(p.openedAt) >= timing.MinPortAge
	return !worn && now.Sub(p.usedAt) < u.Expire && len(p.waiting) < portCrowd && p.enrol(call, now)
}

// changePort puts a new socket in slot and enrols call there, or else on the one that is there.
func (u *udp) changePort(slot *atomic.Pointer[port], call *Call, now time.Time) (p *port, reused bool, err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.closed {
		return nil, false, ErrClosed
	}
	old := slot.Load()
	if old != nil && u.enrolIfFresh(old, call, now) { // another call was here first
		return old, true, nil
	}
	if len(u.ports) < maxSockets || old == nil || !old.takesCalls() {
		p, err = u.open(now)
	}
	if p == nil { // no more sockets, by our rule or for lack of descriptors
		if old != nil && old.enrolAnyway(call, now) {
			return old, true, nil
		}
		if err == nil {
			err = ErrBusy
		}
		return nil, false, err
	}
	p.enrol(call, now)
	u.ports[p] = struct{}{}
	slot.Store(p)
	go u.serve(p)
	if old != nil {
		old.retire()
	}
	return p, false, nil
}

// open connects the socket, so that the kernel drops replies from any other source.
func (u *udp) open(now time.Time) (*port, error) {
	source, err := u.source(u.addr)
	if err != nil {
		return nil, err
	}
	var local *net.UDPAddr
	if source.IsValid() {
		local = net.UDPAddrFromAddrPort(source)
	}
	socket, err := net.DialUDP(string(UDP), local, net.UDPAddrFromAddrPort(u.addr))
	if err != nil {
		return nil, err
	}
	raw, _ := socket.SyscallConn() // fails only without a socket
	reportICMP(raw, u.addr.Addr())
	return &port{socket: socket, raw: raw, openedAt: now, waiting: map[uint16]*Call{}}, nil
}

func (u *udp) serve(p *port) {
	age := timing.MaxPortAge
	if u.MaxAge > 0 {
		age = min(age, u.MaxAge)
	}
	defer time.AfterFunc(age, p.retire).Stop()
	p.fail(readDatagrams(p))
	p.socket.Close()
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.ports, p)
}
