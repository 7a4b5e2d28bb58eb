package upstreams

import (
	"context"
	cryptorand "crypto/rand"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/resolvers"
	"example.com/coredns-upstreams/internal/server/forwarder"
	"example.com/coredns-upstreams/internal/server/health"
	"example.com/coredns-upstreams/internal/server/local"
	"example.com/coredns-upstreams/internal/server/timing"
	"example.com/coredns-upstreams/internal/server/transport"
	"example.com/coredns-upstreams/internal/server/zones"
)

const (
	ownResolvConf   = "/etc/resolv.conf"
	clusterCABundle = "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt"
)

var identity = sync.OnceValue(func() forwarder.Identity {
	bundle, _ := os.ReadFile(clusterCABundle) // outside a cluster there is none
	return forwarder.NewIdentity(bundle)
})

// copies belongs to the process, as the mounts do that it remembers.
var copies resolvers.Copies

// privateZones belong to the process, so that a reload forgets none.
var privateZones = zones.Table{Lifetime: timing.PrivateMemory}

// service follows the files of one configuration and keeps a forwarder up to date with them.
type service struct {
	config   config
	resolver *local.Resolver
	observer *observer
	cancel   context.CancelFunc

	ranking sync.Mutex
	stopped bool
	files   atomic.Pointer[[]resolvers.File] // nil until they have been read
}

// startService reads no file itself, and stop waits for no read: queries and scrapes take the registry's lock.
func startService(config config) *service {
	ctx, cancel := context.WithCancel(context.Background())
	s := &service{config: config, observer: newObserver(config.zone), cancel: cancel}
	var seed [32]byte
	_, _ = cryptorand.Read(seed[:]) // never fails
	s.resolver = &local.Resolver{Open: transport.OpenUnix, Forwarder: forwarder.New(config.options, forwarder.Environment{
		Now: time.Now, Random: rand.New(rand.NewChaCha8(seed)), Open: config.options.Transport.Open,
		Observer: s.observer, Identity: identity(), Private: &privateZones,
	})}
	s.observer.statuses = s.resolver.Statuses
	go func() {
		for ctx.Err() == nil {
			time.Sleep(s.resolver.Tick())
		}
	}()
	go func() {
		files := s.load()
		s.apply(nil, files)
		resolvers.Follower{Load: s.load, Urgent: s.starved, Changed: s.apply}.Run(ctx, files)
	}()
	return s
}

func (s *service) stop() {
	s.cancel()
	s.ranking.Lock()
	defer s.ranking.Unlock()
	s.stopped = true
	s.observer.stop()
	s.resolver.Update(nil)
	s.resolver.Close()
}

// starved reports whether no server in use is answering.
func (s *service) starved() bool {
	return !slices.ContainsFunc(s.resolver.Statuses(), func(s health.Status) bool { return s.State == api.Active && s.Reason != api.Slow })
}

func (s *service) load() []resolvers.File {
	var files []resolvers.File
	for _, location := range resolvers.Locate(s.config.files, s.config.hostRoot, ownResolvConf) {
		files = append(files, location.Load())
	}
	return copies.Order(resolvers.WithAgent(files, s.config.hostRoot, s.config.agent, time.Now()), ownResolvConf)
}

func (s *service) apply(before, after []resolvers.File) {
	logFiles(s.config.zone, s.config.files, before, after)
	s.files.Store(&after)
	s.rank()
}

func (s *service) currentFiles() []resolvers.File {
	if files := s.files.Load(); files != nil {
		return *files
	}
	return nil
}

func (s *service) rank() {
	s.ranking.Lock()
	defer s.ranking.Unlock()
	files := s.files.Load()
	if files == nil || s.stopped {
		return
	}
	rules := resolvers.Rules{
		Port: s.config.port, Exclude: s.config.exclude, Fallback: s.config.fallback, Named: append([]string{ownResolvConf}, s.config.files...),
		Ahead: s.config.ahead, Behind: s.config.behind, Listens: listensOn, LoopbackAsLastResort: true, AgentOnly: s.config.agent == api.AgentOnly,
	}
	s.resolver.Update(rules.Rank(*files))
}
