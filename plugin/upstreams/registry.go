package upstreams

import (
	"reflect"
	"slices"
	"sync"
)

// services are the running services of the process. Handlers with the same configuration share one,
// so what is known about the servers outlives a reload.
var services registry

type registry struct {
	mu    sync.Mutex
	users []user
}

type user struct {
	handler *handler
	service *service
	started bool // false while its Corefile may still fail to load
}

// reserve keeps a running service with h's configuration alive for h.
func (r *registry) reserve(h *handler) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if service := r.find(h.config); service != nil {
		r.users = append(r.users, user{handler: h, service: service})
	}
}

func (r *registry) dropReservations() {
	r.remove(func(u user) bool { return !u.started })
}

// start gives h a service, unless it has one.
func (r *registry) start(h *handler) *service {
	r.mu.Lock()
	defer r.mu.Unlock()
	if service := h.service.Load(); service != nil {
		return service
	}
	service := r.find(h.config)
	if service == nil {
		service = startService(h.config)
	}
	r.users = slices.DeleteFunc(r.users, func(u user) bool { return u.handler == h })
	r.users = append(r.users, user{h, service, true})
	h.service.Store(service)
	return service
}

func (r *registry) release(h *handler) {
	r.remove(func(u user) bool { return u.handler == h })
}

func (r *registry) remove(gone func(user) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := r.distinct()
	r.users = slices.DeleteFunc(r.users, gone)
	after := r.distinct()
	for _, service := range before {
		if !slices.Contains(after, service) {
			service.stop()
		}
	}
}

func (r *registry) running() []*service {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.distinct()
}

func (r *registry) distinct() []*service {
	var list []*service
	for _, u := range r.users {
		if !slices.Contains(list, u.service) {
			list = append(list, u.service)
		}
	}
	return list
}

func (r *registry) find(wanted config) *service {
	for _, u := range r.users {
		if reflect.DeepEqual(u.service.config, wanted) {
			return u.service
		}
	}
	return nil
}
