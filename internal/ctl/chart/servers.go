package chart

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/corefile"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/resolvers"
	"example.com/coredns-upstreams/internal/splice"
)

// server is an item of the chart's servers, from which it makes the Corefile and the ports.
type server struct {
	Zones       []zone   `json:"zones"`
	Port        int32    `json:"port"`
	ServicePort int32    `json:"servicePort,omitempty"`
	HostPort    int32    `json:"hostPort,omitempty"`
	NodePort    int32    `json:"nodePort,omitempty"`
	Plugins     []plugin `json:"plugins"`
}

type zone struct {
	Zone   string `json:"zone"`
	Scheme string `json:"scheme,omitempty"`
	UseTCP bool   `json:"use_tcp,omitempty"`
}

type plugin struct {
	Name        string `json:"name"`
	Parameters  any    `json:"parameters,omitempty"`
	ConfigBlock string `json:"configBlock,omitempty"`
}

// serversOf leaves out the lines outside any block, which come from the chart's extraConfig.
func serversOf(c manifest.CoreDNS, rke2 bool) ([]server, error) {
	file, err := corefile.Parse(c.Corefile)
	if err != nil {
		return nil, err
	}
	var servers []server
	for _, block := range file.Blocks {
		if name, isSnippet := block.Snippet(); isSnippet {
			return nil, fmt.Errorf("the chart's servers cannot hold the snippet (%s)", name)
		}
		s, err := serverAt(block.Keys)
		if err != nil {
			return nil, err
		}
		s.keepPorts(c)
		for _, d := range block.Directives {
			if rke2 && d.Name.Text == "kubernetes" && len(d.Args) > 0 {
				if d.Args = d.Args[1:]; len(d.Args) == 0 { // RKE2's chart puts the cluster's domain before any others
					return nil, fmt.Errorf("in RKE2's chart, kubernetes cannot have only one zone, as on Corefile line %d", d.Name.Line)
				}
			}
			s.Plugins = append(s.Plugins, pluginOf(file.Text, d))
		}
		servers = append(servers, s)
	}
	return servers, nil
}

// serverAt reads a block's keys. The chart writes the port after the last zone only.
func serverAt(keys []corefile.Token) (server, error) {
	s := server{Port: resolvers.DefaultPort}
	for i, key := range keys {
		z := zone{Zone: strings.TrimSuffix(key.Text, ",")}
		if scheme, rest, ok := strings.Cut(z.Zone, "://"); ok {
			z.Scheme, z.Zone = scheme+"://", rest
		}
		colon := strings.LastIndex(z.Zone, ":")
		port, err := strconv.ParseUint(z.Zone[colon+1:], 10, 16)
		switch hasPort := colon >= 0 && err == nil; {
		case i < len(keys)-1:
		case hasPort:
			s.Port, z.Zone = int32(port), z.Zone[:colon]
		case z.Scheme != "" && z.Scheme != "dns://", colon >= 0 && !strings.Contains(z.Zone, "/"):
			return s, fmt.Errorf("the chart needs a port number in %q, on Corefile line %d", key.Text, key.Line)
		}
		s.Zones = append(s.Zones, z)
	}
	return s, nil
}

// keepPorts reads back the settings that leave no trace in the Corefile.
func (s *server) keepPorts(c manifest.CoreDNS) {
	for _, port := range c.Template.Spec.Containers[c.Container].Ports {
		if port.ContainerPort != s.Port {
			continue
		}
		s.HostPort = cmp.Or(s.HostPort, port.HostPort)
		for i := range s.Zones {
			s.Zones[i].UseTCP = s.Zones[i].UseTCP || port.Protocol != corev1.ProtocolUDP
		}
	}
	for _, service := range c.Services {
		targets := func(p corev1.ServicePort) bool { return cmp.Or(p.TargetPort.IntVal, p.Port) == s.Port }
		if i := slices.IndexFunc(service.Spec.Ports, targets); i >= 0 {
			if port := service.Spec.Ports[i]; port.Port != s.Port {
				s.ServicePort = port.Port
			}
			s.NodePort = cmp.Or(s.NodePort, service.Spec.Ports[i].NodePort)
		}
	}
}

func pluginOf(text string, d corefile.Directive) plugin {
	p := plugin{Name: d.Name.Text}
	if len(d.Args) > 0 {
		p.Parameters = text[d.Args[0].Start:d.Args[len(d.Args)-1].End]
	}
	if len(d.Options) > 0 {
		indent := splice.Indent(text, d.Options[0].Name.Start)
		var lines []string
		for line := range strings.Lines(strings.TrimSpace(text[d.Open.End:d.Close.Start])) {
			lines = append(lines, strings.TrimRight(strings.TrimPrefix(line, indent), "\r\n"))
		}
		p.ConfigBlock = strings.Join(lines, "\n")
	}
	return p
}
