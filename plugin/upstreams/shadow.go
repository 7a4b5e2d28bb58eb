package upstreams

import (
	"reflect"

	"github.com/coredns/coredns/core/dnsserver"
	"github.com/coredns/coredns/plugin"
	"github.com/coredns/coredns/plugin/forward"
)

// warnIfShadowed warns of a forward in the same block that takes every query for zone first.
// Forward keeps its zones private, so they are read by reflection; a CoreDNS that names the fields
// otherwise loses only the warning.
func warnIfShadowed(block *dnsserver.Config, zone string) {
	for f, ok := block.Handler("forward").(*forward.Forward); ok; f, ok = f.Next.(*forward.Forward) {
		fields := reflect.ValueOf(f).Elem()
		from, except := fields.FieldByName("from"), fields.FieldByName("ignored")
		if from.Kind() != reflect.String || except.Kind() != reflect.Slice {
			return
		}
		covers := plugin.Name(from.String()).Matches(zone)
		for i := range except.Len() {
			left := except.Index(i).String()
			covers = covers && !plugin.Name(left).Matches(zone) && !plugin.Name(zone).Matches(left)
		}
		if covers {
			log.Warningf("`forward %s` runs first and takes every query, so `upstreams %s` gets none; remove one of them", from, zone)
		}
	}
}
