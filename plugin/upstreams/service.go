package upstreams

import (
	"context"
	"os"
	"sync"

	"example.com/coredns-upstreams/internal/exchange"
	"example.com/coredns-upstreams/internal/pool"
	"example.com/coredns-upstreams/internal/source"
)

const (
	ownResolvConf   = "/etc/resolv.conf"
	clusterCABundle = "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt"
)

var identity = sync.OnceValue(func() pool.Identity {
	bundle, _ := os.ReadFile(clusterCABundle) // outside a cluster there is none
	return pool.NewIdentity(bundle)
})

// copies belongs to the process, as the mounts do that it remembers.
var copies source.Copies

// service follows the files of one configuration and keeps a pool up to date with them.
type service struct {
	config    config
	pool      *pool.Pool
	observer  *observer
	cancel    context.CancelFunc
	following sync.WaitGroup

	mu    sync.Mutex
	files []source.File
}

func startService(config config) *service {
	ctx, cancel := context.WithCancel(context.Background())
	s := &service{config: config, observer: newObserver(config.zone), cancel: cancel}
	s.pool = pool.New(config.options, identity(), exchange.Dial, s.observer)
	files := s.load()
	s.apply(nil, files)
	follower := source.Follower{Load: s.load, Urgent: s.pool.Starved, Changed: s.apply}
	s.following.Go(func() { follower.Run(ctx, files) })
	return s
}

func (s *service) stop() {
	s.cancel()
	s.following.Wait()
	s.pool.Close()
	s.observer.close()
}

func (s *service) load() []source.File {
	var files []source.File
	for _, location := range source.Locate(s.config.files, s.config.hostRoot, ownResolvConf) {
		files = append(files, location.Load())
	}
	return copies.Order(files, ownResolvConf)
}

func (s *service) apply(before, after []source.File) {
	logFiles(s.config.zone, s.config.files, before, after)
	s.mu.Lock()
	s.files = after
	s.mu.Unlock()
	s.rank()
}

func (s *service) currentFiles() []source.File {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.files
}

func (s *service) rank() {
	s.mu.Lock()
	defer s.mu.Unlock()
	rules := source.Rules{
		Port: s.config.port, Exclude: s.config.exclude, Fallback: s.config.fallback,
		Listens: listensOn, LoopbackAsLastResort: true,
	}
	s.pool.Update(rules.Rank(s.files))
}
