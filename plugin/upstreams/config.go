package upstreams

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/coredns/caddy"
	"github.com/coredns/coredns/plugin"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/resolvers"
	"example.com/coredns-upstreams/internal/server/forwarder"
)

// config is what one `upstreams` directive says.
type config struct {
	zone     string
	except   []string
	files    []string
	ahead    []netip.AddrPort // written before the files
	behind   []netip.AddrPort
	hostRoot string
	agent    api.AgentUse
	port     uint16
	exclude  []netip.Prefix
	fallback []netip.AddrPort
	options  forwarder.Options
}

const directiveForm = "upstreams FROM [FILE|ADDRESS...]"

func parse(c *caddy.Controller) ([]config, error) {
	var configs []config
	for c.Next() {
		parsed, err := parseDirective(c)
		if err != nil {
			return nil, err
		}
		configs = append(configs, parsed...)
	}
	return configs, nil
}

// parseDirective returns one config for each zone that FROM stands for: a CIDR can be several.
func parseDirective(c *caddy.Controller) ([]config, error) {
	base := config{hostRoot: resolvers.DefaultHostRoot(), port: resolvers.DefaultPort, options: forwarder.Defaults()}
	base.agent = defaultAgentUse()
	zones, err := base.parseArgs(c.RemainingArgs())
	if err != nil {
		return nil, c.Errf("%v; want: %s", err, directiveForm)
	}

	for c.NextBlock() {
		keyword := c.Val()
		option, known := options[keyword]
		if !known {
			return nil, c.Errf("unknown option %q; want one of: %s", keyword, strings.Join(slices.Sorted(maps.Keys(options)), ", "))
		}
		if err := option.set(&base, optionArgs(c)); err != nil {
			return nil, c.Errf("%s: %v; want: %s", keyword, err, strings.TrimSpace(keyword+" "+option.form))
		}
	}

	configs := make([]config, len(zones))
	for i, zone := range zones {
		configs[i] = base
		configs[i].zone = zone
	}
	return configs, nil
}

// optionArgs reads to the end of the line, or of the block if that ends on the same line.
func optionArgs(c *caddy.Controller) []string {
	var args []string
	for ahead := c.Dispenser; ahead.NextArg() && ahead.Val() != "}"; {
		c.NextArg()
		args = append(args, c.Val())
	}
	return args
}

func (c *config) parseArgs(args []string) (zones []string, err error) {
	if len(args) == 0 {
		return nil, errors.New("FROM is missing")
	}
	if zones, err = parseZones(args[0]); err != nil {
		return nil, err
	}
	ahead, files, behind := resolvers.SplitSources(args[1:])
	if len(files) == 0 && len(ahead) > 0 {
		return nil, fmt.Errorf("an address needs a file beside it, such as %s; for fixed addresses alone, use forward", resolvers.Auto)
	}
	for _, file := range files {
		// Whoever comes from forward writes URLs here, and would get a file that is never there.
		if file == "" || strings.Contains(file, "://") {
			return nil, fmt.Errorf("%q is neither a file nor an IP address", file)
		}
	}
	c.files, c.ahead, c.behind = files, serversOf(ahead), serversOf(behind)
	return zones, nil
}

func serversOf(words []string) (servers []netip.AddrPort) {
	for _, word := range words {
		server, _ := resolvers.ParseServer(word) // SplitSources has checked it
		servers = append(servers, server)
	}
	return servers
}

func parseZones(text string) ([]string, error) {
	zones := plugin.Host(text).NormalizeExact()
	if len(zones) == 0 || strings.HasPrefix(text, "/") { // a path: FROM was left out
		return nil, fmt.Errorf("%q is not a domain name", text)
	}
	return zones, nil
}
