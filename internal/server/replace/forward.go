package replace

import (
	"fmt"
	"slices"

	"github.com/coredns/caddy"
	"github.com/coredns/caddy/caddyfile"
	"github.com/coredns/coredns/plugin"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/corefile"
	"example.com/coredns-upstreams/internal/resolvers"
)

// setup stands in for forward's. It sets the block's forwards up in the order in which they are written,
// replaced or not, so each one gets the queries that it gets in stock.
func (s settings) setup(c *caddy.Controller) error {
	var tokens []corefile.Token
	for ahead := c.Dispenser; ahead.Next(); {
		tokens = append(tokens, corefile.Token{Text: ahead.Val(), File: ahead.File(), Line: ahead.Line(), Start: len(tokens)})
	}
	forwards, err := corefile.Replace(tokens, s.accepts)
	if err != nil { // braces that only forward can judge
		return stockSetup("forward")(c)
	}
	// Neighbours that stay go to forward together, as `next` passes queries on only among those.
	from := 0
	keepUpTo := func(end int) error {
		if from == end {
			return nil
		}
		return run(c, "forward", tokens[from:end])
	}
	for i, forward := range forwards {
		outcomeOf(c).add(forward)
		if !forward.Replaced {
			continue
		}
		if err := keepUpTo(forward.Name.Start); err != nil {
			return err
		}
		if err := run(c, "upstreams", s.upstreams(forward.Directive)); err != nil {
			return err
		}
		if from = len(tokens); i+1 < len(forwards) {
			from = forwards[i+1].Name.Start
		}
	}
	return keepUpTo(len(tokens))
}

// accepts tries the plugin's own parser on a server that never starts.
func (s settings) accepts(forward corefile.Directive) error {
	if err := run(caddy.NewTestController(stockType, ""), "upstreams", s.upstreams(forward)); err != nil {
		return fmt.Errorf("it would not start as upstreams: %w", err)
	}
	return nil
}

// upstreams spells out the directive that replaces a forward. What the user wrote keeps its place.
func (s settings) upstreams(forward corefile.Directive) []corefile.Token {
	// Of a CIDR that stands for several zones, forward takes only the first.
	zone := forward.Args[0].Text
	if zones := plugin.Host(zone).NormalizeExact(); len(zones) > 1 {
		zone = zones[0]
	}
	ahead, _, behind := forward.Sources()
	tokens := onLineOf(forward.Name, slices.Concat([]string{"upstreams", zone}, ahead, s.files, []string{resolvers.Auto}, behind, []string{"{"})...)
	for _, option := range forward.Options {
		tokens = append(append(tokens, option.Name), option.Args...)
	}
	if len(s.exclude) > 0 {
		tokens = append(tokens, onLineOf(corefile.Token{File: api.ExcludeVariable, Line: 1}, append([]string{"exclude"}, s.exclude...)...)...)
	}
	if len(s.failover) > 0 {
		tokens = append(tokens, onLineOf(corefile.Token{File: api.FailoverVariable, Line: 2}, append([]string{"failover"}, s.failover...)...)...)
	}
	return append(tokens, corefile.Token{Text: "}"})
}

func onLineOf(place corefile.Token, words ...string) []corefile.Token {
	tokens := make([]corefile.Token, len(words))
	for i, word := range words {
		tokens[i] = corefile.Token{Text: word, File: place.File, Line: place.Line}
	}
	return tokens
}

// run sets a plugin up from tokens, in c's server block.
func run(c *caddy.Controller, directive string, tokens []corefile.Token) error {
	dispensed := make([]caddyfile.Token, len(tokens))
	for i, token := range tokens {
		dispensed[i] = caddyfile.Token{Text: token.Text, File: token.File, Line: token.Line}
	}
	part := *c
	part.Dispenser = caddyfile.NewDispenserTokens(tokens[0].File, dispensed)
	return stockSetup(directive)(&part)
}
