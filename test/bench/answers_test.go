//go:build netns

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/test/lab"
)

const (
	insideIP = "10.0.0.1"
	// These two are globally reachable, so nothing in an answer tells the views apart. They are only data.
	publicInsideIP, outsideIP = "11.1.0.1", "11.2.0.1"

	blockedZone, brokenZone, deadZone, rareZone, slowZone = "blocked.test.", "broken.test.", "dead.test.", "rare.test.", "slow.test."
)

var (
	denying     = nearby(withSOA(".", lab.Replying(dns.RcodeNameError)))
	failing     = nearby(lab.Replying(dns.RcodeServerFailure))
	ordinary    = withSOA("test.", well)
	insideView  = withSOA(privateZone, giving(insideIP, well))
	outsideView = giving(outsideIP, ordinary)
	// office knows the private zone, and internet denies it.
	office   = lab.When(lab.Under(privateZone), insideView, ordinary)
	internet = lab.When(lab.Under(privateZone, brokenZone, deadZone, rareZone), denying, ordinary)

	officeFirst       = listing(office, internet)
	rejectingCookies  = lab.When(hasCookie, nearby(lab.Replying(dns.RcodeFormatError)), office)
	publicInsideView  = lab.Delayed(18*ms, giving(publicInsideIP, ordinary))
	askUntilItIsThere = insisting("SERVFAIL", noReply)
)

// answerCases are those in which a forwarder can give a wrong answer, or none. All run with `cache 30`.
var answerCases = cached([]fault{
	{name: "private resolver listed second", prepare: privateSecond, cold: true, ask: askInside, rate: 50},
	{name: "the same, for glibc", prepare: privateSecond, cold: true, ask: askWithGlibc, rate: 5},
	{name: "the same, for Go", prepare: privateSecond, cold: true, ask: askWithGo, rate: 20},
	{name: "SERVFAIL for its zone for 3 s", prepare: officeFirst, ask: askUntilItIsThere, rate: 20, strike: func(s *site) {
		s.resolvers[0].Set(during(3*time.Second, lab.When(lab.Under(privateZone), failing, office), office))
	}},
	{name: "FORMERR to a cookie", prepare: listing(rejectingCookies, internet), ask: askWithCookie, rate: 20, strike: func(s *site) {
		askInside(s, 0) // another client, without a cookie
	}},
	{name: "FORMERR to every client's cookie", prepare: listing(rejectingCookies, internet), ask: askWithCookie, rate: 20},
	{name: "restarts in 1 s, port closed", prepare: officeFirst, ask: askUntilItIsThere, rate: 50, strike: func(s *site) {
		s.resolvers[0].Stop()
		s.clients.Go(func() {
			time.Sleep(time.Second)
			s.resolvers[0].Listen(s.t)
		})
	}},
	{name: "dies, public names", prepare: officeFirst, rate: 100, strike: func(s *site) {
		askInside(s, 0)
		s.resolvers[0].Set(lab.Silent)
	}},
	{name: "dies for 4 s, its own names", prepare: officeFirst, ask: insisting("SERVFAIL", "NXDOMAIN", noReply), rate: 20, strike: func(s *site) {
		s.resolvers[0].Set(during(4*time.Second, lab.Silent, office))
	}},
	{name: "dnsmasq as a firewall, DHCP's file beside", ask: askBlocked, cold: true, rate: 50, prepare: func(s *site) {
		besideDHCP(well)(s)
		s.dnsmasqAt(0, "--address=/#/", "--address=/"+blockedZone+"/", "--server=/test/"+s.resolvers[uplink].IP())
	}},
	{name: "a firewall that refuses, DHCP's file beside", ask: askBlocked, cold: true, rate: 50, prepare: besideDHCP(
		lab.When(func(q lab.Query) bool { return !lab.Under("test.")(q) || lab.Under(blockedZone)(q) }, nearby(lab.Replying(dns.RcodeRefused)), ordinary))},
	{name: "silent for 3 s, DHCP's file beside", prepare: besideDHCP(office), ask: askUntilItIsThere, rate: 20, strike: func(s *site) {
		s.resolvers[0].Set(during(3*time.Second, lab.Silent, office))
	}},
	{name: "three fail a zone, public standby", ask: askBroken, rate: 50, prepare: func(s *site) {
		directory := lab.When(lab.Under(brokenZone), failing, withAuthority(office))
		s.makePublic(3)
		listing(directory, directory, directory, internet)(s)
	}},
	{name: "a dead zone, and a rare one at 150 ms", ask: askRare, rate: 1, prepare: deadAndRare, strike: useDeadZone},
	{name: "a dead zone, and a new one at 150 ms", ask: askRare, rate: 1, cold: true, prepare: deadAndRare, strike: useDeadZone},
	{name: "public inside view, stalls of 120 ms", prepare: listing(publicInsideView, outsideView), ask: askPublicInside, strike: func(s *site) {
		s.resolvers[0].Set(stalling(120*ms, 2*time.Second, publicInsideView))
	}},
	{name: "public inside view, from 20 to 350 ms", prepare: listing(publicInsideView, outsideView), ask: askPublicInside, rate: 50,
		strike: firstTurns(lab.Delayed(330*ms, publicInsideView))},
	{name: "a reload, then a stall of 700 ms", options: "max_fails 2", prepare: officeFirst, ask: askInside, rate: 50, strike: func(s *site) {
		s.clients.Wait()
		s.reload("max_fails 2", "max_fails 3")
		s.resolvers[0].Set(stalling(700*ms, time.Hour, office))
	}},
	{name: "denies a reverse name, then takes 1.5 s", ask: lookUp, rate: 20, must: mostlyFromSecond, prepare: listing(
		lab.When(lab.Under("10.in-addr.arpa."), withAuthority(withSOA("10.in-addr.arpa.", nearby(lab.Replying(dns.RcodeNameError)))), ordinary), ordinary,
	), strike: func(s *site) {
		s.ask("udp", new(dns.Msg).SetQuestion("1.0.0.10.in-addr.arpa.", dns.TypePTR), hasCode(dns.RcodeNameError))
		s.resolvers[0].Set(lab.Delayed(1500*ms, ordinary))
	}},
	{name: "a validator with a wrong clock", ask: askWithEDNS, rate: 50, strike: learnFor(time.Second),
		prepare: listing(nearby(lab.Withholding(dns.RcodeServerFailure, dns.ExtendedErrorCodeSignatureExpired)), ordinary)},
	{name: "Unbound finds all names bogus", ask: askWithEDNS, rate: 50, strike: learnFor(time.Second), prepare: func(s *site) {
		twoWell(s)
		s.unboundFirst(distrusting("."))
	}},
	{name: "only one, trims UDP without TC", ask: askTrimmed, rate: 50, prepare: listing(lab.When(lab.Under(slowZone),
		lab.When(overUDP, keeping(3, lab.Large(false)), lab.Delayed(60*ms, keeping(wholeRecords, lab.Large(false)))), ordinary))},
	{name: "only one, at 1.7 s, 1,500 a second", prepare: listing(lab.Delayed(1700*ms, lab.Healthy)), ask: askTwice, rate: 1500},
	{name: "large UDP answers are dropped", prepare: listing(droppingLarge, droppingLarge), ask: askLargeOverUDP, cold: true, rate: 20},
	{name: "only the last of 32 answers", prepare: lastOf32, cold: true, rate: 20},
	{name: "use-vc, and UDP is blocked", cold: true, rate: 50, prepare: func(s *site) {
		onlyTCP := lab.When(overUDP, lab.Silent, ordinary)
		listing(onlyTCP, onlyTCP)(s)
		lab.WriteFile(s.t, s.file, lab.Nameservers(s.servers...)+"options use-vc\n")
	}},
	{name: "both silent", prepare: officeFirst, ask: askInVain, rate: 50, must: atMostFourPackets, strike: func(s *site) {
		s.setAll(lab.Silent)
		learnFor(time.Second)(s)
	}},
	{name: "signed with TSIG", prepare: listing(signing(office), signing(internet)), ask: askSigned, cold: true, rate: 20},
})

func cached(cases []fault) []fault {
	for i := range cases {
		cases[i].directives = "cache 30"
	}
	return cases
}

var droppingLarge = lab.When(func(q lab.Query) bool { return overUDP(q) && lab.Under("test.")(q) }, lab.Silent, nearby(lab.Large(false)))

func privateSecond(s *site) {
	s.makePublic(0)
	listing(internet, office)(s)
}

// besideDHCP makes a node whose /etc/resolv.conf lists one resolver. NetworkManager's file lists another, with the outside view.
func besideDHCP(chosen lab.Behaviour) func(*site) {
	return func(s *site) {
		s.hostRoot = s.t.TempDir()
		s.file = filepath.Join(s.hostRoot, "etc/resolv.conf")
		listing(chosen)(s)
		s.resolvers[1].Set(outsideView)
		lab.WriteFile(s.t, filepath.Join(s.hostRoot, "run/NetworkManager/resolv.conf"), lab.Nameservers(s.resolvers[1].IP()))
		s.wrapper = lab.WithMounts("mount -t tmpfs pod /etc") // hides this machine's own file
	}
}

var deadAndRare = listing(
	lab.When(lab.Under(deadZone), lab.Silent, lab.When(lab.Under(rareZone), lab.Delayed(148*ms, giving(insideIP, ordinary)), office)), internet)

// useDeadZone asks for names in the dead zone and in two healthy ones, from a while before the measurement.
func useDeadZone(s *site) {
	const while = 3 * time.Second
	for _, zone := range []string{deadZone, privateZone, "test."} {
		s.meanwhile(10, while+measured, zone)
	}
	time.Sleep(while)
}

func lastOf32(s *site) {
	var servers []string
	for n := range 31 {
		silent := lab.StartResolver(s.t, lab.Port53(fmt.Sprintf("198.18.%d.%d", s.number, 1+n)))
		silent.Set(lab.Silent)
		s.others, servers = append(s.others, silent), append(servers, silent.IP())
	}
	s.list(append(servers, s.resolvers[0].IP())...)
}

// learnFor leaves out the clients that arrive before a forwarder can know of the fault.
func learnFor(while time.Duration) func(*site) {
	return func(s *site) {
		s.unmeasured(while)
		s.clients.Wait()
	}
}

func (s *site) reload(option, changed string) {
	corefile, err := os.ReadFile(s.config)
	lab.Must(s.t, err)
	server := lab.Server{Process: s.process, Corefile: s.config}
	if !server.Reload(s.t, strings.Replace(string(corefile), option, changed, 1)) {
		s.t.Error("the reload has failed")
	}
}

// mostlyFromSecond shows that clients no longer wait for the first resolver, without timing them.
func mostlyFromSecond(s *site, got score) error {
	if n := got.replies[s.resolvers[1].IP()]; 2*n <= got.clients {
		return fmt.Errorf("the second resolver answered only %d of %d clients", n, got.clients)
	}
	return nil
}

// atMostFourPackets takes the median, because probes borrow the names of some clients.
func atMostFourPackets(s *site, got score) error {
	var packets []int
	for _, name := range got.names {
		packets = append(packets, s.resolvers[0].Saw(name)+s.resolvers[1].Saw(name))
	}
	if slices.Sort(packets); packets[len(packets)/2] > 4 {
		return fmt.Errorf("a query became %d packets", packets[len(packets)/2])
	}
	return nil
}
