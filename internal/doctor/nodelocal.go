package doctor

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/corefile"
	"example.com/coredns-upstreams/internal/manifest"
)

// clusterDNSVariable is what node-cache itself replaces with the address of CoreDNS.
const clusterDNSVariable = "__PILLAR__CLUSTER__DNS__"

var (
	rootZone = regexp.MustCompile(`^(dns://)?\.(:\d+)?,?$`)
	// literalToSed is text that matches itself as a pattern and as JSON.
	literalToSed = regexp.MustCompile(`^[\w ./:-]+$`)
)

// checkNodeLocal leaves stock CoreDNS to a note. On nodes that list the cache, as kubespray's do, the fix would
// make it loop and exit; upstreams excludes the cache.
func checkNodeLocal(s *Snapshot) []Finding {
	if !slices.ContainsFunc(s.DNS.Instances, runsUpstreams) {
		return nil
	}
	return s.cacheBypasses()
}

func (s *Snapshot) cacheBypasses() (findings []Finding) {
	for _, workload := range s.Workloads {
		if !slices.ContainsFunc(workload.Template.Spec.Containers, manifest.IsNodeCache) {
			continue
		}
		for _, volume := range workload.Template.Spec.Volumes {
			if volume.ConfigMap != nil {
				configMap, _ := s.configMap(volume.ConfigMap.Name)
				findings = append(findings, s.bypasses(configMap)...)
			}
		}
	}
	return findings
}

func (s *Snapshot) bypasses(configMap corev1.ConfigMap) (findings []Finding) {
	file, err := corefile.Parse(configMap.Data["Corefile"])
	if err != nil {
		return nil
	}
	// The cache may answer at the Service's own address, so the way to CoreDNS is the one that it
	// already takes for cluster names.
	way := "ADDRESS"
	forwards := file.Running("forward")
	if i := slices.IndexFunc(forwards, s.leadsToCoreDNS); i >= 0 {
		way = strings.Join(forwards[i].Words()[1:], " ")
	}
	object := "configmap/" + configMap.Name
	for _, block := range file.Blocks {
		if !slices.ContainsFunc(block.Keys, func(key corefile.Token) bool { return rootZone.MatchString(key.Text) }) {
			continue
		}
		for _, d := range file.Expand(block.Directives) {
			if d.Name.Text != "forward" || len(d.Args) < 2 || d.Args[0].Text != "." || s.leadsToCoreDNS(d) {
				continue
			}
			old, wanted := file.Text[d.Name.Start:d.Args[len(d.Args)-1].End], "forward . "+way
			command := s.kubectl("edit", object)
			if literalToSed.MatchString(old+wanted) && strings.Count(file.Text, old) == 1 {
				command = pipe(s.kubectl("get", object, "-o", "json"), shell("sed", "s|"+old+"|"+wanted+"|"), s.kubectl("replace", "-f", "-"))
			}
			findings = append(findings, Finding{
				Object:  object,
				Problem: fmt.Sprintf("NodeLocal DNSCache sends outside names to %s, past CoreDNS.", strings.Join(d.Words()[1:], " ")),
				Cost:    "For those names, pods get nothing from upstreams or from CoreDNS's stub zones.",
				Fixes:   []Fix{{fmt.Sprintf("Make that line `%s`, here and in whatever deploys the cache; undo it before an uninstall", wanted), command}},
			})
		}
	}
	return findings
}

func (s *Snapshot) leadsToCoreDNS(forward corefile.Directive) bool {
	return len(forward.Args) > 1 && slices.ContainsFunc(forward.Words()[1:], func(to string) bool {
		return to == clusterDNSVariable || slices.Contains(s.DNS.ClusterIPs(), addressIn(strings.TrimPrefix(to, "dns://")))
	})
}

// addressIn reads IP or IP:PORT. Anything else gives the zero address.
func addressIn(text string) netip.Addr {
	if withPort, err := netip.ParseAddrPort(text); err == nil {
		return withPort.Addr()
	}
	addr, _ := netip.ParseAddr(text)
	return addr
}
