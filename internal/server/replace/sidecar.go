package replace

import (
	"errors"
	"flag"
	"fmt"
	"strconv"

	"github.com/coredns/caddy"

	"example.com/coredns-upstreams/internal/api"
)

// sidecarCorefile listens only on loopback. Its two blocks have the same settings, and so share their servers' health.
const sidecarCorefile = `.:53 {
    bind %[1]s
    errors
    prometheus %[1]s:%[2]d
    forward . /etc/resolv.conf
}
.:%[3]d {
    bind 127.0.0.1
    forward . /etc/resolv.conf
}
`

// sidecarFlag gives the slot, which stays 0 without the flag.
func sidecarFlag(replacing bool) *api.Slot {
	slot := new(api.Slot)
	flag.Func(api.SidecarFlag, "Serve NodeLocal DNSCache on 127.0.53.`N`, without a Corefile", func(text string) error {
		if !replacing {
			return errors.New("it needs " + api.ReplaceForwardVariable + "=1")
		}
		n, err := strconv.ParseUint(text, 10, 8)
		if err != nil || n == 0 {
			return errors.New("want a number from 1 to 255")
		}
		*slot = api.Slot(n)
		return nil
	})
	return slot
}

func sidecarInput(slot api.Slot) caddy.Input {
	text := fmt.Appendf(nil, sidecarCorefile, slot.Address(), api.SidecarMetricsPort, slot.Port())
	return caddy.CaddyfileInput{Contents: text, Filepath: api.SidecarFlag, ServerTypeName: ownType}
}
