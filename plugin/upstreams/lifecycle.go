package upstreams

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/coredns/caddy"
)

// exitGrace outlasts the queries that are in flight when the server stops.
const exitGrace = 5 * time.Second

// instanceKey finds an instance's *instance in its storage.
type instanceKey struct{}

// instance is the handlers of one loaded Corefile.
type instance struct {
	handlers   []*handler
	restarting atomic.Bool
}

// manage ties a handler's service to the life of its Corefile. Three things in Caddy shape this:
//   - When a reload fails, the new instance gets no callback. So a service starts only once the
//     instance is known to run.
//   - OnShutdown also runs on SIGTERM, before health's lameduck, while queries still come.
//   - SIGUSR1 drops all event hooks, so the hook is registered again at each load.
func manage(c *caddy.Controller, h *handler) {
	in, known := c.Get(instanceKey{}).(*instance)
	if !known {
		in = &instance{}
		c.Set(instanceKey{}, in)
		if !slices.Contains(caddy.ListPlugins()["event_hooks"], name) {
			caddy.RegisterEventHook(name, startInstance)
		}
		in.register(c)
	}
	in.handlers = append(in.handlers, h)
}

func (in *instance) register(c *caddy.Controller) {
	c.OnStartup(func() error {
		for _, h := range in.handlers {
			services.reserve(h)
		}
		return nil
	})
	c.OnRestart(func() error {
		in.restarting.Store(true)
		return nil
	})
	c.OnRestartFailed(func() error {
		in.restarting.Store(false)
		services.dropReservations()
		return nil
	})
	c.OnShutdown(func() error {
		if in.restarting.Load() {
			in.release()
		}
		return nil
	})
	c.OnFinalShutdown(func() error {
		time.AfterFunc(exitGrace, in.release) // for programs that embed CoreDNS and live on
		return nil
	})
}

func (in *instance) release() {
	for _, h := range in.handlers {
		services.release(h)
	}
}

func startInstance(event caddy.EventName, info any) error {
	started, ok := info.(*caddy.Instance)
	if !ok || event != caddy.InstanceStartupEvent {
		return nil
	}
	started.StorageMu.RLock()
	in, ok := started.Storage[instanceKey{}].(*instance)
	started.StorageMu.RUnlock()
	if ok {
		noteListeners(started)
		for _, h := range in.handlers {
			services.start(h).rank() // one that was running already may have new listeners to avoid
		}
	}
	return nil
}
