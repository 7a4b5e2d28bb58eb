// Package agent runs on the node. It passes queries from a socket to the node's local resolver, and keeps
// a copy of the node's /etc/resolv.conf beside it.
package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"net/netip"
	"os"
	"syscall"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/resolvers"
	"example.com/coredns-upstreams/internal/resolvers/resolvconf"
)

const (
	// tick is short, because queries wait only half a second for a resolver that restarts.
	tick        = 100 * time.Millisecond
	pingTimeout = time.Second
	// limitInterval is how often the limits of systemd-resolved are read, which a restart may have changed.
	limitInterval = 30 * time.Second
)

// Prepare makes the folder, and gives it to the agent's user.
func Prepare() error {
	if err := os.MkdirAll(api.AgentFolder, 0o755); err != nil {
		return err
	}
	return os.Chown(api.AgentFolder, api.AgentUser, api.AgentUser)
}

type agent struct {
	hostRoot     string
	copy, socket ownFile
	copied       []byte
	touchedAt    time.Time
	server       *server // nil while there is no local resolver
	limitReadAt  time.Time
	said         string
}

// Run serves the node whose files are under hostRoot, until ctx ends. It leaves no file behind.
func Run(ctx context.Context, hostRoot string) error {
	if hostRoot == "/" {
		hostRoot = ""
	}
	a := agent{hostRoot: hostRoot, copy: ownFile{path: api.AgentCopy}, socket: ownFile{path: api.AgentSocket}}
	defer a.copy.remove()
	defer a.stopServing()
	for ticks := time.Tick(tick); ; {
		if err := a.step(time.Now()); errors.Is(err, fs.ErrPermission) {
			return fmt.Errorf("%w; run `upstreams-agent prepare` as root first", err)
		} else if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
	}
}

func (a *agent) step(now time.Time) error {
	content, err := resolvers.Location{Root: a.hostRoot, Path: resolvers.NodeFile}.Bytes()
	if err != nil { // such as a link that dangles for a moment; the node's programs find no server either
		content = fmt.Appendf(nil, "# %q\n", err)
	}
	if err := a.keepCopy(content, now); err != nil {
		return err
	}
	parsed, _ := resolvconf.Parse(content) // the plugin reports what is wrong with the copy
	resolved := resolvers.Location{Root: a.hostRoot, Path: resolvers.ResolvedFile}.Load()
	addr, found := resolvers.LocalResolver(resolvers.File{File: parsed}, resolved)
	if !found {
		a.stopServing()
		a.say("this node uses no local resolver")
		return nil
	}
	return a.serve(addr, now)
}

func (a *agent) serve(addr netip.AddrPort, now time.Time) error {
	if s := a.server; s != nil && s.relay.addr == addr && !a.socket.missing() && !s.relay.refused.Load() {
		if now.Sub(a.limitReadAt) >= limitInterval {
			s.relay.setLimit(a.readLimit(addr, now))
		}
		s.relay.tend(now)
		return nil
	}
	a.stopServing()
	p, err := findProfile(addr)
	if err != nil {
		a.say(fmt.Sprintf("no local resolver answers at %s", addr))
		return nil //nolint:nilerr // it may be about to start
	}
	listener, err := a.socket.listen()
	if err != nil {
		return err
	}
	a.server = newServer(listener, newRelay(addr, p, a.readLimit(addr, now)))
	return nil
}

// readLimit returns how many channels the resolver can bear, and logs what the agent does with them.
func (a *agent) readLimit(addr netip.AddrPort, now time.Time) (channels int) {
	a.limitReadAt, channels = now, maxChannels
	if addr == resolvers.ResolvedStub {
		channels = resolvedChannels(a.hostRoot)
	}
	state := fmt.Sprintf("passing queries from %s to %s, up to %d at once", a.socket.path, addr, channels*maxWaiting)
	if channels < maxChannels {
		state += "; for more, give systemd-resolved LimitNOFILE=4096"
	}
	a.say(state)
	return channels
}

// findProfile returns how the resolver at addr is to be asked, or an error if it does not answer.
func findProfile(addr netip.AddrPort) (profile, error) {
	ping := func(network string) error {
		_, _, err := (&dns.Client{Net: network, Timeout: pingTimeout}).Exchange(api.Ping(), addr.String())
		return err
	}
	// UDP goes first: once resolved has answered there, a closed TCP port is not one that is about to open.
	overUDP := ping("udp")
	if addr != resolvers.ResolvedStub {
		return otherResolver, overUDP
	}
	overTCP := ping("tcp")
	if errors.Is(overTCP, syscall.ECONNREFUSED) {
		return resolvedOverUDP, overUDP
	}
	return resolvedOverTCP, overTCP
}

func (a *agent) stopServing() {
	if a.server != nil {
		a.socket.remove()
		a.server.close()
		a.server = nil
	}
}

// say logs each state once.
func (a *agent) say(state string) {
	if state != a.said {
		a.said = state
		log.Print(state)
	}
}
