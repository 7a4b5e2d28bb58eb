package snapshot

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/frame"
)

const (
	// askTimeout outlasts CoreDNS's own five seconds and then a silent resolver's two.
	askTimeout = 12 * time.Second
	// stateTimeout outlasts the four seconds in which a replica tries its paths.
	stateTimeout = 6 * time.Second
	// maxReport is far more than the largest replies of a node's resolvers come to.
	maxReport = 16 << 20
)

// NoLookups is why a Result of stock CoreDNS or of the first release is Limited.
const NoLookups = "it does not run upstreams, or runs a release without lookups"

// ErrNoAnswer means that the replica took too long.
var ErrNoAnswer = fmt.Errorf("no answer in %s", askTimeout)

// Question is what a replica is asked.
type Question struct {
	Name string
	// Type 0 asks for IPv4 addresses, and if there are none, for IPv6 addresses.
	Type uint16
	// Client is the address that the query seems to come from. The default is the replica's own.
	Client netip.Addr
	// Plain asks as a pod does: only Reply.Answer is known, and no other resolver sees the name.
	Plain bool
}

// Result is how one replica answers one name.
type Result struct {
	api.LookupReport
	// Limited says why the replica gave no report. Then only Reply.Answer is known, from an ordinary
	// query, and its time includes the way through the port-forward.
	Limited string `json:"limited,omitempty"`
}

// ask works on any CoreDNS.
func (r Replica) ask(ctx context.Context, c *cluster.Client, question Question) (Result, error) {
	if !question.Client.IsValid() {
		question.Client = cluster.AddressIn(r.Pod.Status.PodIP) // without one, the replica sees loopback
	}
	result, err := talkTo(ctx, c, r, askTimeout, func(conn io.ReadWriter) (Result, error) { return AskOver(conn, string(r.Pod.UID), question) })
	if errors.Is(err, context.DeadlineExceeded) {
		err = ErrNoAnswer
	}
	return result, err
}

// ReadState has the replica try some paths too. It scrapes one that gives no state: stock CoreDNS, an older
// image, or any whose port the user may not forward.
func (r Replica) ReadState(ctx context.Context, c *cluster.Client, paths ...netip.AddrPort) (state.State, error) {
	told, err := talkTo(ctx, c, r, stateTimeout, func(conn io.ReadWriter) (state.State, error) { return StateOver(conn, string(r.Pod.UID), paths...) })
	if err == nil || manifest.SlotOf(&r.Pod.Spec) > 0 { // the metrics of a sidecar's pod are the cache's
		return told, err
	}
	text, err := c.Scrape(ctx, r.Pod)
	if err != nil {
		return state.State{}, err
	}
	return state.Parse(text)
}

// talkTo is the one way to a replica: a port-forward to its DNS port.
func talkTo[T any](ctx context.Context, c *cluster.Client, r Replica, timeout time.Duration, talk func(io.ReadWriter) (T, error)) (result T, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	results := make(chan T, 1) // talk may outlast the timeout
	err = c.PortForward(ctx, r.Pod, r.Port(), func(conn io.ReadWriter) error {
		result, err := talk(conn)
		results <- result
		return err
	})
	if err != nil {
		return result, err
	}
	return <-results, nil
}

// StateOver asks for the state on a TCP connection to the DNS port of the pod with that UID.
func StateOver(conn io.ReadWriter, podUID string, paths ...netip.AddrPort) (told state.State, err error) {
	refusal, err := request(conn, ".", api.LookupRequest{PodUID: podUID, State: true, Paths: paths}, &told)
	if refusal != "" {
		err = errors.New(refusal)
	}
	return told, err
}

// AskOver asks a question on a TCP connection to the DNS port of the pod with that UID.
func AskOver(conn io.ReadWriter, podUID string, question Question) (result Result, err error) {
	if question.Type == 0 {
		return askForAddress(conn, podUID, question)
	}
	name := dns.Fqdn(question.Name)
	result.Limited = NoLookups
	// Only a block that runs upstreams takes the message, and the name's own may not.
	for _, zone := range []string{name, "."} {
		if !question.Plain && result.Limited == NoLookups {
			wanted := api.LookupRequest{PodUID: podUID, Name: name, Type: question.Type, Client: question.Client}
			if result.Limited, err = request(conn, zone, wanted, &result.LookupReport); result.Limited == "" {
				return result, err
			}
		}
	}
	start := time.Now()
	reply, err := exchange(conn, new(dns.Msg).SetQuestion(name, question.Type).SetEdns0(dns.DefaultMsgSize, false))
	if err != nil {
		return Result{}, err
	}
	result.Reply.Answer = api.NewAnswer(reply, question.Type, time.Since(start))
	return result, nil
}

func askForAddress(conn io.ReadWriter, podUID string, question Question) (Result, error) {
	question.Type = dns.TypeA
	ipv4, err := AskOver(conn, podUID, question)
	if err != nil || ipv4.Fresh().Outcome != api.NoData {
		return ipv4, err
	}
	question.Type = dns.TypeAAAA
	if ipv6, err := AskOver(conn, podUID, question); err != nil || ipv6.Fresh().Outcome == api.Resolved {
		return ipv6, err
	}
	return ipv4, nil
}

// request sends a request to the block of a zone, and fills in the report unless the replica refuses.
func request[Report any](conn io.ReadWriter, zone string, wanted api.LookupRequest, report *Report) (refusal string, err error) {
	text, err := json.Marshal(wanted)
	if err != nil {
		return "", err
	}
	reply, err := exchange(conn, api.LookupMessage(new(dns.Msg).SetQuestion(zone, dns.TypeNULL), text))
	if err != nil {
		return "", err
	}
	if text = api.LookupPayload(reply); text == nil || reply.Rcode != dns.RcodeSuccess {
		return cmp.Or(string(text), NoLookups), nil
	}
	for !json.Valid(text) {
		if reply, err = readMessage(conn); err != nil {
			return "", err
		}
		if text = append(text, api.LookupPayload(reply)...); len(text) > maxReport {
			return "", errors.New("the replica's report does not end")
		}
	}
	return "", json.Unmarshal(text, report)
}

// exchange frames the messages itself, because miekg/dns wants a net.Conn.
func exchange(conn io.ReadWriter, query *dns.Msg) (*dns.Msg, error) {
	wire, err := query.Pack()
	if err != nil {
		return nil, err
	}
	if _, err := conn.Write(frame.Append(nil, query.Id, wire)); err != nil {
		return nil, err
	}
	return readMessage(conn)
}

func readMessage(conn io.Reader) (*dns.Msg, error) {
	wire, err := frame.Read(conn)
	if err != nil {
		return nil, err
	}
	var msg dns.Msg
	return &msg, msg.Unpack(wire)
}
