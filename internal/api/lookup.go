package api

import (
	"net/netip"

	"github.com/miekg/dns"
)

// LookupOpcode marks a DNS message that holds a LookupRequest. It is unassigned, so a resolver or a
// CoreDNS that does not know it replies NOTIMP, and neither forwards nor caches it.
//
// The question only picks the server block. The request is JSON in a NULL record. The LookupReport comes
// back in the same way, cut into as many messages as it needs. A REFUSED holds its reason as plain text.
const LookupOpcode = 15

// PodUIDVariable tells a pod without a service account token its own UID.
const PodUIDVariable = "UPSTREAMS_POD_UID"

// The plugins that a Route names and the tool knows.
const (
	UpstreamsPlugin  = "upstreams"
	ForwardPlugin    = "forward"
	CachePlugin      = "cache"
	KubernetesPlugin = "kubernetes"
)

// LookupRequest asks a replica how it answers a name, or for its state.
type LookupRequest struct {
	// PodUID is the replica's own. It shows that the sender may read the replica's pod.
	PodUID string `json:"podUID"`
	Name   string `json:"name"`
	Type   uint16 `json:"type"`
	// Client is the address that acl, view and autopath see.
	Client netip.Addr `json:"client"`
	// State asks for the replica's state.State instead. For that, it tries to reach the DNS servers in Paths.
	State bool             `json:"state,omitempty"`
	Paths []netip.AddrPort `json:"paths,omitempty"`
}

// LookupReport is how a replica answers a name.
type LookupReport struct {
	// Reply is what a pod gets.
	Reply Route `json:"reply"`
	// Uncached is what a pod would get without the cache. It is set only when the cache answered.
	Uncached *Route `json:"uncached,omitempty"`
	// RewrittenTo is the name that a rewrite made of it, which the resolvers were asked for.
	RewrittenTo string `json:"rewrittenTo,omitempty"`
	// Unordered says that the policy is not sequential, so any active resolver may answer.
	Unordered bool `json:"unordered,omitempty"`
	// Resolvers are in order of precedence. There are none for a name that may be the cluster's own.
	Resolvers []ResolverAnswer `json:"resolvers,omitempty"`
}

// Fresh is the reply with no cache in the way, where that is known.
func (r LookupReport) Fresh() Route {
	if r.Uncached != nil {
		return *r.Uncached
	}
	return r.Reply
}

// Route is an answer of a replica, and where it came from.
type Route struct {
	Answer
	Plugin string `json:"plugin,omitempty"` // empty if unknown
	Server string `json:"server,omitempty"` // that upstreams or forward had it from, or asked last
	// Overruled is the server that denied the name, where Server's answer won as a second opinion.
	Overruled string `json:"overruled,omitempty"`
}

// ResolverAnswer is what one resolver says to a replica.
type ResolverAnswer struct {
	Address string `json:"address"`
	Source  string `json:"source"`
	State   State  `json:"state"`
	Reason  Reason `json:"reason,omitempty"`
	// PrivateZone is the zone around the name that the replica has learned to be private to this resolver.
	PrivateZone string `json:"privateZone,omitempty"`
	Answer
}

// LookupMessage puts payload into msg.
func LookupMessage(msg *dns.Msg, payload []byte) *dns.Msg {
	msg.Opcode = LookupOpcode
	msg.Extra = []dns.RR{&dns.NULL{Hdr: dns.RR_Header{Name: ".", Rrtype: dns.TypeNULL, Class: dns.ClassINET}, Data: string(payload)}}
	return msg
}

// LookupPayload is what LookupMessage put into msg, or nil.
func LookupPayload(msg *dns.Msg) []byte {
	for _, record := range msg.Extra {
		if null, ok := record.(*dns.NULL); ok {
			return []byte(null.Data)
		}
	}
	return nil
}
