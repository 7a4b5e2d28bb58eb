package verify

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
)

const dnsPort = 53

func servesDNS(service *corev1.Service) bool {
	return slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool { return port.Port == dnsPort })
}

func checkEndpoints(service string, ports []corev1.ServicePort, endpoints []discoveryv1.EndpointSlice) error {
	var missing []string
	for _, protocol := range []corev1.Protocol{corev1.ProtocolUDP, corev1.ProtocolTCP} {
		i := slices.IndexFunc(ports, func(port corev1.ServicePort) bool { return port.Port == dnsPort && port.Protocol == protocol })
		if i < 0 || !slices.ContainsFunc(endpoints, func(slice discoveryv1.EndpointSlice) bool {
			return slice.Labels[discoveryv1.LabelServiceName] == service && readyFor(&slice, ports[i].Name)
		}) {
			missing = append(missing, string(protocol))
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return fmt.Errorf("no ready endpoint for port 53 over %s", strings.Join(missing, " or "))
}

// readyFor is false also when the port's targetPort names no container port of its protocol: the slice then lacks the port.
func readyFor(slice *discoveryv1.EndpointSlice, port string) bool {
	return slices.ContainsFunc(slice.Ports, func(p discoveryv1.EndpointPort) bool { return p.Name != nil && *p.Name == port }) &&
		slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return e.Conditions.Ready == nil || *e.Conditions.Ready })
}
