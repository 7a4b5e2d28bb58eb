// Package replace runs each forward to /etc/resolv.conf as upstreams, when the environment says so.
//
// Caddy has no hook between reading a Corefile and running its directives, and lets nobody register
// forward twice. So the Corefile is loaded under a server type of our own, which is CoreDNS's in all
// but the setup of forward. The text is never rewritten: imports, variables, the places in error
// messages and the reload plugin's checksum stay as they are in stock.
package replace

import (
	"os"
	"strconv"
	"sync"

	"github.com/coredns/caddy"
	"github.com/coredns/coredns/core/dnsserver"
	clog "github.com/coredns/coredns/plugin/pkg/log"
	"github.com/prometheus/client_golang/prometheus"

	"example.com/coredns-upstreams/internal/api"
)

const (
	stockType = "dns"
	ownType   = "dns-upstreams"
)

var log = clog.NewWithPlugin("upstreams")

// Enable replaces nothing unless the environment asks for it. It must come before coremain.Run.
func Enable() {
	value := os.Getenv(api.ReplaceForwardVariable)
	on, err := strconv.ParseBool(value)
	if err != nil && value != "" {
		// Not now: coremain has yet to set the log's format.
		caddy.RegisterEventHook(api.ReplaceForwardVariable, func(event caddy.EventName, _ any) error {
			if event == caddy.InstanceStartupEvent {
				log.Warningf("%s is %q, which is neither 1 nor 0, so no forward is replaced", api.ReplaceForwardVariable, value)
			}
			return nil
		})
	}
	slot := sidecarFlag(on)
	if !on {
		return
	}
	prometheus.MustRegister(collector{})
	takeOverLoading(slot)
	// Not now: -plugins would list each one twice.
	register := sync.OnceFunc(registerDirectives)
	caddy.RegisterServerType(ownType, caddy.ServerType{
		Directives:   func() []string { return dnsserver.Directives },
		DefaultInput: func() caddy.Input { return caddy.DefaultInput(stockType) },
		NewContext: func(instance *caddy.Instance) caddy.Context {
			register()
			track(instance)
			// Plugins need CoreDNS's own context, and Caddy hands out a new one in no other way.
			return caddy.NewTestController(stockType, "").Context()
		},
	})
}

func registerDirectives() {
	for _, name := range dnsserver.Directives {
		setup := stockSetup(name)
		if name == "forward" {
			setup = readSettings(os.Getenv).setup
		}
		caddy.RegisterPlugin(name, caddy.Plugin{ServerType: ownType, Action: setup})
	}
}

func stockSetup(directive string) caddy.SetupFunc {
	return func(c *caddy.Controller) error {
		setup, err := caddy.DirectiveAction(stockType, directive)
		if err != nil {
			return err
		}
		return setup(c)
	}
}
