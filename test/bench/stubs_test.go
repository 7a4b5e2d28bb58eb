//go:build netns

package bench

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/test/lab"
)

// askWithGlibc runs getent, which asks for A and AAAA, with a resolver file of its own.
func askWithGlibc(s *site, _ int) result {
	name := lab.Fresh(privateZone).Question[0].Name
	const script = `mount -t tmpfs client /etc; echo "nameserver $1" >/etc/resolv.conf; echo 'hosts: dns' >/etc/nsswitch.conf`
	command := append(lab.WithMounts(script, s.listen.Addr().String()), "getent", "ahosts", name)
	output, err := exec.Command(command[0], command[1:]...).CombinedOutput()
	if err != nil {
		return result{failed, name, 2, fmt.Sprintf("%v %s", err, output)}
	}
	address, _, _ := strings.Cut(string(output), " ")
	return result{rightIf(address == insideIP), name, 2, address}
}

func askWithGo(s *site, _ int) result {
	name := lab.Fresh(privateZone).Question[0].Name
	resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, s.listen.String())
	}}
	addrs, err := resolver.LookupHost(s.t.Context(), name)
	if failure, ok := errors.AsType[*net.DNSError](err); ok {
		return result{failed, name, 2, failure.Err}
	}
	return result{rightIf(slices.Equal(addrs, []string{insideIP})), name, 2, fmt.Sprint(addrs)}
}

// askWithCookie asks again without EDNS after FORMERR, as dig does.
func askWithCookie(s *site, _ int) result {
	plain := lab.Fresh(privateZone)
	query := plain.Copy().SetEdns0(1232, false)
	query.IsEdns0().Option = []dns.EDNS0{&dns.EDNS0_COOKIE{Code: dns.EDNS0COOKIE, Cookie: "0123456789abcdef"}}
	got := s.ask("udp", query, isInside)
	if got.reply == "FORMERR" {
		got = s.ask("udp", plain, isInside)
		got.queries++
	}
	return got
}

// insisting asks for one private name again for as long as it gets one of the tolerated replies. It gives up
// after 15 s, which outlasts a SERVFAIL in the cache but not a denial or an address.
func insisting(tolerated ...string) func(*site, int) result {
	return func(s *site, _ int) result {
		query, end := lab.Fresh(privateZone), time.Now().Add(15*time.Second)
		for queries := 1; ; queries++ {
			got := s.ask("udp", query, isInside)
			if got.queries = queries; !slices.Contains(tolerated, got.reply) || time.Now().After(end) {
				return got
			}
			time.Sleep(500 * ms)
		}
	}
}

// askTwice repeats a query that got no reply. At high rates, a busy machine drops some before the forwarder reads them.
func askTwice(s *site, _ int) result {
	query := lab.Fresh("test.")
	if got := s.ask("udp", query, hasAddress); got.reply != noReply {
		return got
	}
	return s.ask("udp", query, hasAddress)
}

// askSigned takes any reply, whether or not its signature holds.
func askSigned(s *site, _ int) result {
	query := lab.Fresh("test.").SetTsig(tsigKey, dns.HmacSHA256, 300, time.Now().Unix())
	client := dns.Client{Timeout: lab.ClientTimeout, TsigSecret: map[string]string{tsigKey: tsigSecret}}
	reply, _, _ := client.Exchange(query, s.listen.String())
	return result{rightIf(reply != nil && reply.Response), query.Question[0].Name, 1, summary(reply)}
}
