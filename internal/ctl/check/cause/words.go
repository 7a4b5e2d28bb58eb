package cause

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/ctl/term"
)

// shownText is how much of an answer a line shows. The JSON has all of it.
const shownText = 100

// Summary is an answer in a few words, such as "192.0.2.7" or "NXDOMAIN".
func Summary(a api.Answer) string {
	text := a.Rcode
	switch a.Outcome {
	case api.Resolved:
		text = shorten(term.Some(finalData(a)))
	case api.NoData:
		text = "NODATA"
	case api.NoReply:
		text = "no reply"
	case api.NotAsked:
		text = "not asked"
	default:
	}
	if a.Detail != "" {
		text += " (" + shorten(a.Detail) + ")"
	}
	return text
}

func shorten(text string) string {
	if runes := []rune(text); len(runes) > shownText {
		return string(runes[:shownText]) + "..."
	}
	return text
}

// finalData leaves out the aliases on the way to the answer.
func finalData(a api.Answer) (data []string) {
	aliasesOnly := !slices.ContainsFunc(a.Records, func(r api.Record) bool { return !isAlias(r) })
	for _, record := range a.Records {
		if aliasesOnly || !isAlias(record) {
			data = append(data, record.Data)
		}
	}
	return data
}

func isAlias(r api.Record) bool { return r.Type == "CNAME" || r.Type == "DNAME" }

func addresses(a api.Answer) (addrs []netip.Addr) {
	for _, record := range a.Records {
		if addr, err := netip.ParseAddr(record.Data); err == nil {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

// isSinkhole knows the 0.0.0.0 and :: with which filters answer.
func isSinkhole(a api.Answer) bool {
	return slices.ContainsFunc(addresses(a), netip.Addr.IsUnspecified)
}

func usable(a api.Answer) bool { return a.Outcome == api.Resolved && !isSinkhole(a) }

func denies(a api.Answer) bool { return a.Outcome == api.NXDomain || a.Outcome == api.NoData }

// conflict reports whether two answers have no address in common, and one is private. Public addresses
// differ all the time, by load balancing.
func conflict(a, b api.Answer) bool {
	ours, theirs := addresses(a), addresses(b)
	return usable(a) && usable(b) && slices.ContainsFunc(slices.Concat(ours, theirs), api.IsPrivate) &&
		!slices.ContainsFunc(ours, func(addr netip.Addr) bool { return slices.Contains(theirs, addr) })
}

// Origin says where a replica had an answer from. It is empty if that is not known.
func (result NameResult) Origin(r api.Route) string {
	switch {
	case r.Plugin == api.CachePlugin:
		return "the cache"
	case result.isFromLocal(r):
		return snapshot.LocalResolver
	case r.Server != "":
		return snapshot.ServerName(r.Server) + " through " + r.Plugin
	case r.Plugin != "":
		return "the " + r.Plugin + " plugin"
	}
	return ""
}

func (result NameResult) isFromLocal(r api.Route) bool {
	return r.Plugin == api.UpstreamsPlugin &&
		slices.ContainsFunc(result.Resolvers, func(a api.ResolverAnswer) bool { return isLocal(a) && a.Address == r.Server })
}

// says is a predicate: "says NXDOMAIN".
func says(a api.Answer) string {
	if a.Outcome == api.NoReply {
		return "gives " + Summary(a)
	}
	return "says " + Summary(a)
}

func bare(name string) string { return cmp.Or(strings.TrimSuffix(name, "."), ".") }
