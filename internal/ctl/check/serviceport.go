package check

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"example.com/coredns-upstreams/internal/ctl/cluster"
)

var costWithout = map[corev1.Protocol]string{
	corev1.ProtocolUDP: "Nearly every DNS query of every pod fails.",
	corev1.ProtocolTCP: "Answers too large for UDP never arrive, nor does NodeLocal DNSCache get any.",
}

func checkServicePorts(s facts) (findings []Finding) {
	for _, instance := range s.DNS.Instances {
		for _, service := range instance.Services {
			if !cluster.ServesDNS(service) {
				continue
			}
			for _, protocol := range []corev1.Protocol{corev1.ProtocolUDP, corev1.ProtocolTCP} {
				if finding, found := s.checkPort(instance, service, protocol); found {
					findings = append(findings, finding)
				}
			}
		}
	}
	return findings
}

// listeningPort is where CoreDNS takes both protocols. Its other ports, such as that of the metrics, are TCP only.
func listeningPort(ports []corev1.ContainerPort) int32 {
	udp := slices.IndexFunc(ports, func(p corev1.ContainerPort) bool { return p.Protocol == corev1.ProtocolUDP })
	if udp < 0 || slices.ContainsFunc(ports, func(p corev1.ContainerPort) bool { return p.ContainerPort == cluster.DNSPort }) {
		return cluster.DNSPort
	}
	return ports[udp].ContainerPort
}

func (s facts) checkPort(instance cluster.Instance, service corev1.Service, protocol corev1.Protocol) (finding Finding, found bool) {
	var ports []corev1.ContainerPort
	for _, container := range instance.Template.Spec.Containers {
		ports = append(ports, container.Ports...)
	}
	number := listeningPort(ports)
	object := "service/" + service.Name
	finding = Finding{Object: object, Cost: costWithout[protocol]}
	i := cluster.DNSPortIndex(service, protocol)
	if i < 0 {
		finding.Problem = fmt.Sprintf("It has no port 53 over %s.", protocol)
		finding.Fixes = []Fix{byKubectl(instance, fmt.Sprintf("Add it, with a name and the targetPort %d", number), s.kubectl("edit", object))}
		return finding, service.Spec.Type != corev1.ServiceTypeLoadBalancer // many take only one protocol
	}
	target := service.Spec.Ports[i].TargetPort
	named := slices.IndexFunc(ports, func(p corev1.ContainerPort) bool { return p.Name == target.StrVal })
	switch {
	case target.Type == intstr.Int || named >= 0 && ports[named].Protocol == protocol:
		return finding, false
	case named >= 0:
		finding.Problem = fmt.Sprintf("Its %s port 53 has the targetPort %q, which is a %s port of %s.", protocol, target.StrVal, ports[named].Protocol, instance.Live)
	default:
		finding.Problem = fmt.Sprintf("Its %s port 53 has the targetPort %q, and %s has no port of that name.", protocol, target.StrVal, instance.Live)
	}
	// A strategic merge would confuse the two ports that are both 53.
	patch := fmt.Sprintf(`[{"op":"replace","path":"/spec/ports/%d/targetPort","value":%d}]`, i, number)
	finding.Fixes = []Fix{byKubectl(instance, "Name the port by its number", s.kubectl("patch", object, "--type", "json", "-p", patch))}
	return finding, true
}
