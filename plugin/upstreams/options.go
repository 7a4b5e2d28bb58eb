package upstreams

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/resolvers"
	"example.com/coredns-upstreams/internal/server/forwarder"
)

// option is a line in the directive's block.
type option struct {
	form string // its arguments, for error messages
	set  func(c *config, args []string) error
}

var options = map[string]option{
	"count": {"N", one(func(c *config, arg string) (err error) {
		c.options.Count, err = parseNumber(arg, 1, math.MaxInt32)
		return err
	})},
	"host_root": {"DIR", one(func(c *config, arg string) error {
		c.hostRoot = arg
		return nil
	})},
	"node_agent": {"off|only", one(func(c *config, arg string) error {
		c.agent = api.AgentUse(arg)
		return expect(c.agent == api.AgentOff || c.agent == api.AgentOnly, arg)
	})},
	"exclude": {"ADDRESS|CIDR...", each(func(c *config, arg string) error {
		prefix, err := parsePrefix(arg)
		c.exclude = append(c.exclude, prefix)
		return err
	})},
	"fallback": {"ADDRESS[:PORT]...", each(func(c *config, arg string) error {
		server, err := resolvers.ParseServer(arg)
		c.fallback = append(c.fallback, server)
		return err
	})},
	"port": {"PORT", one(func(c *config, arg string) error {
		port, err := parseNumber(arg, 1, math.MaxUint16)
		c.port = uint16(port)
		return err
	})},
	"policy": {"sequential|random|round_robin", one(func(c *config, arg string) error {
		c.options.Policy = forwarder.Policy(arg)
		return expect(slices.Contains([]forwarder.Policy{forwarder.Sequential, forwarder.Random, forwarder.RoundRobin}, c.options.Policy), arg)
	})},
	"hedge": {"off", one(func(c *config, arg string) error {
		c.options.Hedge = false
		return expect(arg == "off", arg)
	})},
	"second_opinion": {"off", one(func(c *config, arg string) error {
		c.options.SecondOpinion = false
		return expect(arg == "off", arg)
	})},
	"health_check": {"DURATION [no_rec] [domain NAME]", setHealthCheck},
	"except": {"NAME...", each(func(c *config, arg string) error {
		zones, err := parseZones(arg)
		c.except = append(c.except, zones...)
		return err
	})},
	"force_tcp":  {"", none(func(c *config) { c.options.ForceTCP = true })},
	"prefer_udp": {"", none(func(c *config) { c.options.PreferUDP = true })},
	"max_concurrent": {"N", one(func(c *config, arg string) (err error) {
		c.options.MaxConcurrent, err = parseNumber(arg, 0, math.MaxInt32)
		return err
	})},
	"max_fails": {"N", one(func(c *config, arg string) (err error) {
		c.options.MaxFails, err = parseNumber(arg, 0, math.MaxInt32)
		return err
	})},
	"read_timeout": {"DURATION", one(func(c *config, arg string) (err error) {
		c.options.ReadTimeout, err = parseDuration(arg, time.Nanosecond)
		return err
	})},
	"expire": {"DURATION", one(func(c *config, arg string) (err error) {
		c.options.Transport.Expire, err = parseDuration(arg, 0)
		return err
	})},
	"max_age": {"DURATION", one(func(c *config, arg string) (err error) {
		c.options.Transport.MaxAge, err = parseDuration(arg, 0)
		return err
	})},
	"max_idle_conns": {"N", one(func(c *config, arg string) (err error) {
		c.options.Transport.MaxIdleConns, err = parseNumber(arg, 0, math.MaxInt32)
		return err
	})},
	"source_address": {"ADDRESS", one(func(c *config, arg string) error {
		addr, err := netip.ParseAddr(arg)
		if err != nil {
			return fmt.Errorf("%q is not an IP address", arg)
		}
		if addr = addr.Unmap(); !addr.IsUnspecified() { // which suits servers of both families
			c.options.Transport.SourceAddress = addr
		}
		return nil
	})},
	"max_connect_attempts": {"N", one(func(c *config, arg string) (err error) {
		c.options.MaxAttempts, err = parseNumber(arg, 0, math.MaxInt32)
		return err
	})},
	"failfast_all_unhealthy_upstreams": {"", none(func(c *config) { c.options.FailFast = true })},
	"failover": {"RCODE...", each(func(c *config, arg string) error {
		rcode, known := dns.StringToRcode[strings.ToUpper(arg)]
		if !known || rcode == dns.RcodeSuccess {
			return fmt.Errorf("%q is not an error code such as NXDOMAIN or SERVFAIL", arg)
		}
		c.options.Failover = append(c.options.Failover, rcode)
		return nil
	})},
}

var errMissing = errors.New("a value is missing")

func expect(ok bool, arg string) error {
	if !ok {
		return fmt.Errorf("unexpected %q", arg)
	}
	return nil
}

func none(set func(*config)) func(*config, []string) error {
	return func(c *config, args []string) error {
		if len(args) > 0 {
			return expect(false, args[0])
		}
		set(c)
		return nil
	}
}

func one(set func(*config, string) error) func(*config, []string) error {
	return func(c *config, args []string) error {
		if len(args) > 1 {
			return expect(false, args[1])
		}
		return each(set)(c, args)
	}
}

func each(add func(*config, string) error) func(*config, []string) error {
	return func(c *config, args []string) error {
		if len(args) == 0 || slices.Contains(args, "") { // as from an unset {$VARIABLE}
			return errMissing
		}
		for _, arg := range args {
			if err := add(c, arg); err != nil {
				return err
			}
		}
		return nil
	}
}

func setHealthCheck(c *config, args []string) (err error) {
	if len(args) == 0 {
		return errMissing
	}
	if c.options.ProbeInterval, err = parseDuration(args[0], 0); err != nil {
		return err
	}
	for rest := args[1:]; len(rest) > 0; rest = rest[1:] {
		switch {
		case rest[0] == "no_rec":
			c.options.ProbeRecursion = false
		case rest[0] != "domain":
			return expect(false, rest[0])
		case len(rest) == 1:
			return errMissing
		default:
			rest = rest[1:]
			if _, ok := dns.IsDomainName(rest[0]); !ok {
				return fmt.Errorf("%q is not a domain name", rest[0])
			}
			c.options.ProbeName = dns.CanonicalName(rest[0])
		}
	}
	return nil
}

func parseNumber(text string, least, most int) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%q is not a number from %d to %d", text, least, most)
	}
	return n, nil
}

func parseDuration(text string, least time.Duration) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil {
		return 0, fmt.Errorf("%q is not a duration such as 500ms or 2s", text)
	}
	if d < least {
		return 0, fmt.Errorf("%q is too short", text)
	}
	return d, nil
}

func parsePrefix(text string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(text)
	if addr, addrErr := netip.ParseAddr(text); addrErr == nil {
		prefix, err = netip.PrefixFrom(addr, addr.BitLen()), nil
	}
	if err != nil {
		return prefix, fmt.Errorf("%q is neither an IP address nor a CIDR", text)
	}
	if mappedBits := prefix.Bits() - 96; prefix.Addr().Is4In6() && mappedBits >= 0 {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), mappedBits)
	}
	return prefix, nil
}
