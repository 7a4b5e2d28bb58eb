// Package state is what a CoreDNS process tells the tool about itself.
package state

import (
	"net/netip"
	"slices"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/resolvers"
)

// State is that of one process. Stock CoreDNS has only the fields from Plugins on.
type State struct {
	// Version is the plugin's release, whether or not the Corefile runs it.
	Version string `json:"version,omitempty"`
	// CoreDNSVersion is that of the CoreDNS around it. A scrape does not tell it.
	CoreDNSVersion string `json:"coreDNSVersion,omitempty"`
	// Zones is empty where it does not run.
	Zones []Zone `json:"zones,omitempty"`
	Files []File `json:"files,omitempty"`
	// AgentMissing says that the pod has the node agent's folder, and no agent in it.
	AgentMissing bool `json:"agentMissing,omitempty"`
	// ReplacesForward says that it runs each forward to /etc/resolv.conf as upstreams. KeptForwards says why some stay.
	ReplacesForward bool     `json:"replacesForward,omitempty"`
	KeptForwards    []string `json:"keptForwards,omitempty"`
	// Paths are those that the request has asked it to try.
	Paths []Path `json:"paths,omitempty"`

	Plugins []string `json:"plugins,omitempty"`
	// CorefileHash is empty before the first reload, and during each.
	CorefileHash  string `json:"corefileHash,omitempty"`
	FailedReloads int    `json:"failedReloads,omitempty"`
	// Asked are the servers that it has sent to. Answered have replied, and Unhealthy have failed a health check.
	Asked     []netip.AddrPort `json:"asked,omitempty"`
	Answered  []netip.AddrPort `json:"answered,omitempty"`
	Unhealthy []netip.AddrPort `json:"unhealthy,omitempty"`
}

// Zone is one upstreams directive.
type Zone struct {
	Name    string   `json:"zone"`
	Sources []Source `json:"sources"`
	// Candidates are sorted by state.
	Candidates []Candidate `json:"candidates"`
}

// Source is a resolver file, by the path that the pod opens.
type Source struct {
	Path  string          `json:"path"`
	State resolvers.State `json:"state"`
}

// Candidate is a server that a source lists.
type Candidate struct {
	Address string     `json:"address"`
	Source  string     `json:"source"`
	State   api.State  `json:"state"`
	Reason  api.Reason `json:"reason"`
	// Disagreements counts the names that it denied and an earlier server resolved.
	Disagreements int `json:"disagreements,omitempty"`
}

// File is what a source lists.
type File struct {
	Path        string   `json:"path"`
	Nameservers []string `json:"nameservers,omitempty"`
	Search      []string `json:"search,omitempty"`
	Options     []string `json:"options,omitempty"`
}

// Path says over which protocols another DNS server has replied to the process.
type Path struct {
	To  netip.AddrPort `json:"to"`
	UDP bool           `json:"udp"`
	TCP bool           `json:"tcp"`
}

// In lists the candidates in a state.
func (z Zone) In(state api.State) []Candidate {
	return slices.DeleteFunc(slices.Clone(z.Candidates), func(c Candidate) bool { return c.State != state })
}

// Stale reports whether the node has replaced a file since the pod mounted it.
func (z Zone) Stale(path string) bool {
	return slices.Contains(z.Sources, Source{path, resolvers.Stale})
}
