package install

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
)

// CheckRunsUpstreams refuses a result in which the plugin would have nothing to do.
func CheckRunsUpstreams(result manifest.Result) error {
	found, err := manifest.Find(result.Stream)
	for _, one := range found {
		if !one.CanRunUpstreams() {
			return fmt.Errorf("%s: no forward to /etc/resolv.conf can become upstreams, so there is nothing to install\n%s",
				one.ConfigMap.Ref(), strings.Join(result.Notes, "\n"))
		}
	}
	return err
}

var upstreamsLine = regexp.MustCompile(`(?m)^\s*upstreams\s`)

// CheckImports refuses an uninstall while a file that the Corefile may import uses the plugin.
func CheckImports(dns cluster.DNS) error {
	for _, configMap := range dns.ConfigMaps {
		for key, text := range configMap.Data {
			if upstreamsLine.MatchString(text) && !IsCorefile(dns, configMap.Name, key) {
				return fmt.Errorf("%q of the ConfigMap %s uses upstreams, on which stock CoreDNS does not start; change it first", key, configMap.Name)
			}
		}
	}
	return nil
}

// IsCorefile reports whether a key of a ConfigMap is the main file of some instance.
func IsCorefile(dns cluster.DNS, configMap, key string) bool {
	return slices.ContainsFunc(dns.Instances, func(i cluster.Instance) bool { return i.ConfigMap.GetName() == configMap && i.Key == key })
}
