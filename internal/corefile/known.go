package corefile

import (
	"slices"
	"strings"
)

// plugins are the directives that the image knows. A test holds the list to CoreDNS's own, which
// would link the whole server into upstreamsctl.
var plugins = strings.Fields(`acl any auto autopath azure bind bufsize cache cancel chaos clouddns debug dns64 dnssec dnstap
	dynupdate erratic errors etcd file forward geoip grpc grpc_server header health hosts https https3 k8s_external kubernetes
	loadbalance local log loop metadata minimal multisocket nomad nsid on pprof prometheus proxyproto quic ready reload rewrite
	root route53 secondary shed sign siit template timeouts tls trace transfer tsig upstreams view whoami`)

// droppedFromKubernetes are options that old Corefiles have, and on which CoreDNS no longer starts.
var droppedFromKubernetes = []string{"resyncperiod", "transfer", "upstream"}

// known reports whether the image starts on a directive of this name. A variable may stand for any.
func known(name string) bool {
	return name == "import" || strings.HasPrefix(name, "{") || slices.Contains(plugins, name)
}

// Unknown lists the words on which the image would not start: plugins of other builds of CoreDNS,
// and what old versions took.
func (f *File) Unknown() []Token {
	var unknown []Token
	for _, d := range slices.Concat(f.servers()...) {
		name := d.Name.Text
		if !known(name) {
			unknown = append(unknown, d.Name)
		}
		for _, option := range d.Options {
			if name == "kubernetes" && slices.Contains(droppedFromKubernetes, option.Name.Text) {
				unknown = append(unknown, option.Name)
			}
		}
	}
	return unknown
}
