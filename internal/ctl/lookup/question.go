package lookup

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

// ParseQuestion takes a name or an address, and a type that may be empty.
func ParseQuestion(name, qtype string) (snapshot.Question, error) {
	question := snapshot.Question{Name: name, Type: dns.TypeA}
	if addr, err := netip.ParseAddr(name); err == nil && addr.Zone() == "" {
		question.Name, _ = dns.ReverseAddr(name) // it has parsed
		question.Type = dns.TypePTR
	}
	if qtype != "" {
		question.Type = dns.StringToType[strings.ToUpper(qtype)]
	}
	noQuestions := []uint16{dns.TypeNone, dns.TypeAXFR, dns.TypeIXFR, dns.TypeOPT, dns.TypeTSIG, dns.TypeTKEY, dns.TypeReserved}
	if slices.Contains(noQuestions, question.Type) {
		return question, fmt.Errorf("%q is not a record type such as A, AAAA, SRV, TXT or PTR", qtype)
	}
	return question, snapshot.CheckName(question.Name)
}

// ParsePodName reads NAMESPACE/POD.
func ParsePodName(text string) (types.NamespacedName, error) {
	namespace, name, _ := strings.Cut(text, "/")
	if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
		return types.NamespacedName{}, fmt.Errorf("--pod takes NAMESPACE/POD, such as shop/web-0, not %q", text)
	}
	return types.NamespacedName{Namespace: namespace, Name: name}, nil
}
