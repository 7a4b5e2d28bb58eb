//go:build netns

package node

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/test/lab"
)

const (
	replacing    = api.ReplaceForwardVariable + "=1"
	stockForward = "forward . /etc/resolv.conf"
)

// inStockPod is a wrapper that gives a program an environment, a service account and an
// /etc/resolv.conf with the given servers, and no other resolver file.
func inStockPod(servers []string, environment ...string) []string {
	const script = `mount -t tmpfs pod /etc; printf %s "$1" >/etc/resolv.conf
		mount -t tmpfs pod /run; mkdir -p /run/secrets/kubernetes.io/serviceaccount
		echo none >/run/secrets/kubernetes.io/serviceaccount/token`
	return slices.Concat(lab.WithMounts(script, lab.Nameservers(servers...)), []string{"env"}, environment)
}

func startAlone(t *testing.T, servers []string, directives string, environment ...string) *lab.Server {
	t.Helper()
	return lab.StartCoreDNSAt(t, lab.Port53(pod), directives, inStockPod(servers, environment...)...)
}

// runInStockPod starts coredns with args and no more, and does not wait for it.
func runInStockPod(t *testing.T, servers, environment []string, args ...string) *lab.Process {
	t.Helper()
	command := slices.Concat(inStockPod(servers, environment...), []string{lab.Binary(t, "coredns")}, args)
	return lab.Start(t, command[0], command[1:]...)
}

func awaitForwards(t *testing.T, server *lab.Server, replaced, kept float64) {
	t.Helper()
	lab.Eventually(t, func() error {
		metrics := server.Scrape(t)
		if r, k := metrics.Sum(api.ReplacedForwardsMetric), metrics.Sum(api.KeptForwardMetric); r != replaced || k != kept {
			return fmt.Errorf("%v forwards are replaced and %v kept, want %v and %v", r, k, replaced, kept)
		}
		return nil
	})
}

func TestReplacedForwardOutlivesASilentResolver(t *testing.T) {
	lab.StartResolver(t, lab.Port53(one)).Set(lab.Silent)
	lab.StartResolver(t, lab.Port53(two))
	server := startAlone(t, []string{one, two}, stockForward, replacing)
	defer lab.KeepAsking(t, server.Addr)()
	server.AwaitStates(t, lab.States{one: "down timeout", two: "active"})
	awaitForwards(t, server, 1, 0)
}

func TestOnlyAReplacedForwardOutlivesALoop(t *testing.T) {
	lab.StartResolver(t, lab.Port53(one)).Set(lab.Forwarding(lab.Port53(pod)))
	lab.StartResolver(t, lab.Port53(two))
	const directives = "loop\n" + stockForward + " {\npolicy sequential\n}"
	corefile := filepath.Join(t.TempDir(), "Corefile")
	lab.WriteFile(t, corefile, ". {\nbind "+pod+"\n"+directives+"\n}")
	plain := runInStockPod(t, []string{one, two}, nil, "-conf", corefile)
	plain.AwaitLog(t, "[FATAL] plugin/loop")
	plain.Stop()

	server := startAlone(t, []string{one, two}, directives, replacing)
	server.AwaitStates(t, lab.States{one: "looping", two: "active"})
	lab.AwaitAnswerFrom(t, server.Addr, two)
}

func TestNothingIsReplacedUnlessAsked(t *testing.T) {
	lab.StartResolver(t, lab.Port53(one))
	for _, setting := range []string{"OTHER=1", api.ReplaceForwardVariable + "=", api.ReplaceForwardVariable + "=0", api.ReplaceForwardVariable + "=maybe"} {
		t.Run(setting, func(t *testing.T) {
			server := startAlone(t, []string{one}, stockForward, setting, api.ExcludeVariable+"="+one)
			lab.AwaitAnswerFrom(t, server.Addr, one)
			metrics := server.Scrape(t)
			if metrics.Sum("coredns_plugin_enabled", "name", "forward") != 1 || len(metrics.States())+len(metrics.Select(api.ReplacedForwardsMetric)) > 0 {
				t.Errorf("more than forward runs: %v", metrics.States())
			}
			if warned := server.Logged("plugin/upstreams") == nil; warned != strings.HasSuffix(setting, "maybe") {
				t.Errorf("the log is:\n%s", server.Log())
			}
		})
	}
}

func TestEveryReloadIsReplaced(t *testing.T) {
	lab.StartResolver(t, lab.Port53(one))
	custom := filepath.Join(t.TempDir(), "my.override")
	base := fmt.Sprintf("reload 2s 1s\nimport %s/*.override\n", filepath.Dir(custom))
	server := startAlone(t, []string{one}, base+stockForward, replacing)
	defer lab.KeepAsking(t, server.Addr)()
	awaitForwards(t, server, 1, 0)
	// The metrics' port is closed during a reload.
	edit := func(path, text string) {
		done := strings.Count(server.Log(), "Reloading complete")
		lab.WriteFile(t, path, text)
		lab.Eventually(t, func() error {
			if strings.Count(server.Log(), "Reloading complete") == done {
				return fmt.Errorf("%s was not reloaded", path)
			}
			return nil
		})
	}
	edit(custom, "# ours\nforward imported.test /etc/resolv.conf\n")
	server.AwaitLog(t, custom+":2: forward imported.test runs as upstreams")
	edit(server.Corefile, "(s) {\nforward snippet.test {$FILE}/etc/resolv.conf\n}\n"+server.Block(base+"import s\n"+stockForward))
	awaitForwards(t, server, 3, 0)
	for _, zone := range []string{".", "imported.test.", "snippet.test."} {
		if server.Scrape(t).Sum("coredns_upstreams_active", "zone", zone) != 1 {
			t.Errorf("%s has no active server", zone)
		}
	}
}

func TestSIGUSR1IsReplacedAndAFailedOneChangesNothing(t *testing.T) {
	lab.StartResolver(t, lab.Port53(one))
	server := startAlone(t, []string{one}, "forward . "+one, replacing)
	defer lab.KeepAsking(t, server.Addr)()
	awaitForwards(t, server, 0, 0)
	for _, step := range []struct {
		directives     string
		loads          bool
		replaced, kept float64
	}{
		{stockForward, true, 1, 0},
		{"forward a /etc/resolv.conf\nforward b /etc/resolv.conf\nwhoami surplus", false, 1, 0},
		{stockForward + " dns://" + one, true, 0, 1},
		{"upstreams .", true, 0, 0},
	} {
		if loaded := server.Reload(t, server.Block(step.directives)); loaded != step.loads {
			t.Fatalf("%q: loaded is %v", step.directives, loaded)
		}
		awaitForwards(t, server, step.replaced, step.kept)
	}
}

func TestForwardAheadOfADormantOneIsReplacedWithItsOptions(t *testing.T) {
	lab.StartResolver(t, lab.Port53(one)).Set(lab.Serving())
	lab.StartResolver(t, lab.Port53(two))
	const options = " {\nfailover NXDOMAIN\nmax_connect_attempts 2\nmax_idle_conns 2\nmax_age 1m\nfailfast_all_unhealthy_upstreams\nsource_address 192.0.2.77\n}"
	server := startAlone(t, []string{one, two}, stockForward+options+"\nforward . "+one, replacing)
	awaitForwards(t, server, 1, 0)
	lab.AwaitAnswerFrom(t, server.Addr, two)
}

func TestAddressesBesideTheFileAreAskedInStocksOrder(t *testing.T) {
	for sources, order := range map[string][]string{
		"/etc/resolv.conf " + three: {one, two, three},
		three + " /etc/resolv.conf": {three, one, two},
	} {
		for name, environment := range map[string][]string{"stock": nil, "replaced": {replacing}} {
			t.Run(name+" "+order[0], func(t *testing.T) {
				var resolvers []*lab.Resolver
				for _, address := range order {
					resolvers = append(resolvers, lab.StartResolver(t, lab.Port53(address)))
				}
				server := startAlone(t, []string{one, two}, "forward . "+sources+" {\npolicy sequential\n}", environment...)
				if environment != nil {
					server.AwaitStates(t, lab.States{one: "active", two: "active", three: "active"})
				}
				for i, address := range order {
					lab.AwaitAnswerFrom(t, server.Addr, address)
					resolvers[i].Stop()
				}
			})
		}
	}
}

func TestForwardThatCannotBeReplacedStays(t *testing.T) {
	lab.StartResolver(t, lab.Port53(one))
	for directives, reason := range map[string]string{
		stockForward + " dns://" + one:                              "it also names something other than a plain IP address",
		stockForward + " {\ntls_servername x\n}":                    `forward's option "tls_servername" cannot be carried over`,
		stockForward + " {\npolicy random max_fails 3\n}":           "upstreams takes one option a line",
		stockForward + " {\nmax_fails 4294967295\n}":                "it would not start as upstreams",
		stockForward + " {\nexcept \"\"\n}":                         "it would not start as upstreams",
		"forward . " + one + " {\nnext REFUSED\n}\n" + stockForward: "passes queries on only to another forward",
	} {
		t.Run(reason, func(t *testing.T) {
			server := startAlone(t, []string{one}, directives, replacing)
			lab.AwaitAnswerFrom(t, server.Addr, one)
			awaitForwards(t, server, 0, 1)
			ours := slices.DeleteFunc(strings.Split(server.Log(), "\n"), func(line string) bool { return !strings.Contains(line, "plugin/upstreams") })
			if len(ours) != 1 || !strings.Contains(ours[0], server.Corefile+":") || !strings.Contains(ours[0], reason) {
				t.Errorf("want one line with the place and the reason, got %q", ours)
			}
		})
	}
}

// Each resolver answers with its own address, so the answers show which directive took a name.
func TestReplacingSendsNoNameElsewhere(t *testing.T) {
	for _, ip := range []string{one, two} {
		lab.StartResolver(t, lab.Port53(ip))
	}
	lab.StartResolver(t, lab.Port53(three)).Set(lab.Replying(dns.RcodeRefused))
	for _, directives := range []string{
		"forward corp.test " + two + "\n" + stockForward,
		stockForward + "\nforward corp.test " + two,
		stockForward + " {\nexcept corp.test\n}\nforward corp.test " + two,
		"forward corp.test " + three + " {\nnext REFUSED\n}\nforward corp.test " + two + "\nforward other.test /etc/resolv.conf",
		"forward corp.test " + three + " {\nnext REFUSED\n}\nforward a.test /etc/resolv.conf\nforward corp.test " + two + "\nforward other.test /etc/resolv.conf",
		"forward 10.0.0.0/15 /etc/resolv.conf\nforward 1.10.in-addr.arpa " + three,
	} {
		answers := func(environment string, replaced float64) (all []string) {
			server := startAlone(t, []string{one}, directives, environment)
			defer server.Stop()
			if got := server.Scrape(t).Sum(api.ReplacedForwardsMetric); min(got, 1) != replaced {
				t.Errorf("%q: %v forwards are replaced", directives, got)
			}
			for _, zone := range []string{"corp.test.", "other.test.", "0.10.in-addr.arpa.", "1.10.in-addr.arpa."} {
				reply, err := lab.Ask("udp", server.Addr, lab.Fresh(zone))
				lab.Must(t, err)
				all = append(all, dns.RcodeToString[reply.Rcode])
				for _, record := range reply.Answer {
					all = append(all, dns.Field(record, 1))
				}
			}
			return all
		}
		if got, want := answers(replacing, 1), answers("OTHER=1", 0); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, and forward gives %q", directives, got, want)
		}
	}
}

func TestSettingsFromTheEnvironment(t *testing.T) {
	for _, ip := range []string{one, two, three} {
		lab.StartResolver(t, lab.Port53(ip))
	}
	file := filepath.Join(t.TempDir(), `my "dns" {$HOME} #1`)
	lab.WriteFile(t, file, lab.Nameservers(three, two))
	server := startAlone(t, []string{one}, "forward test /etc/resolv.conf { max_fails 3 }\nupstreams written", replacing,
		api.FilesVariable+"=relative::"+file+":/line\nbreak:192.0.2.9\n", api.ExcludeVariable+"= }, 198.51.100.0/24,,nonsense\n"+three+" {")
	lab.AwaitAnswerFrom(t, server.Addr, two)
	for zone, want := range map[string]lab.States{
		"test.":    {three: "skipped excluded", two: "active", one: "standby later-source"},
		"written.": {one: "active"},
	} {
		lab.Eventually(t, func() error {
			if got := server.Scrape(t).Select(api.CandidateMetric, "zone", zone).States(); !maps.Equal(got, want) {
				return fmt.Errorf("%s has %v, want %v", zone, got, want)
			}
			return nil
		})
	}
	for _, bad := range []string{`FILES: "relative"`, `FILES: "/line\nbreak"`, `FILES: "192.0.2.9"`, `EXCLUDE: "}"`, `EXCLUDE: "{"`, `EXCLUDE: "nonsense"`} {
		lab.Must(t, server.Logged("UPSTREAMS_"+bad))
	}
}

func TestFailoverFromTheEnvironment(t *testing.T) {
	lab.StartResolver(t, lab.Port53(one)).Set(lab.Serving("other."))
	lab.StartResolver(t, lab.Port53(two))
	server := startAlone(t, []string{one, two}, stockForward+" { max_fails 0 }", replacing, api.FailoverVariable+"=} NOERROR,nxdomain")
	lab.AwaitAnswerFrom(t, server.Addr, two)
	lab.Must(t, server.Logged(`UPSTREAMS_FAILOVER: "}"`))
}

// The variable puts a loader of ours in the place of CoreDNS's, which must not show.
func TestCommandLineIsTheSameWhenReplacing(t *testing.T) {
	dir := t.TempDir()
	lab.WriteFile(t, filepath.Join(dir, "Corefile"), ". {\nimport bad\n}")
	lab.WriteFile(t, filepath.Join(dir, "bad"), "\nforward . "+one+" {\nmax_fails 1\nnonsense\n}")
	for _, args := range [][]string{{"-plugins"}, {"-version"}, {"-h"}, {}, {"-conf", "Corefile"}, {"-conf", "missing"}, {"-conf", "stdin"}} {
		output := func(setting string) string {
			cmd := exec.Command(lab.Binary(t, "coredns"), args...)
			cmd.Dir, cmd.Env, cmd.Stdin = dir, []string{setting}, strings.NewReader(". {\n\nnonsense\n}")
			printed, err := cmd.CombinedOutput()
			return fmt.Sprintf("%s%v", printed, err)
		}
		if got, want := output(replacing), output("OTHER=1"); got != want {
			t.Errorf("%q: got\n%s\nwant\n%s", args, got, want)
		}
	}
	sidecar := exec.Command(lab.Binary(t, "coredns"), "-sidecar=1", "-version")
	if printed, err := sidecar.CombinedOutput(); err == nil || !strings.Contains(string(printed), "it needs "+replacing) {
		t.Errorf("a sidecar that does not replace forward gave %v: %s", err, printed)
	}
}

func TestEverySampleCorefileStartsReplaced(t *testing.T) {
	dir := lab.Samples(t)
	for _, name := range []string{"k3s-current", "k3s-older", "kubeadm", "kubespray-dual", "helm-coredns"} {
		t.Run(name, func(t *testing.T) {
			text, err := os.ReadFile(filepath.Join(dir, "manifests", name+".yaml"))
			lab.Must(t, err)
			stream, err := manifest.Parse(name, text)
			lab.Must(t, err)
			found, err := manifest.Find(stream)
			lab.Must(t, err)
			corefile := filepath.Join(t.TempDir(), "Corefile")
			lab.WriteFile(t, corefile, found[0].Corefile)
			environment := []string{replacing, "KUBERNETES_SERVICE_HOST=127.0.0.1", "KUBERNETES_SERVICE_PORT=443"}
			server := runInStockPod(t, []string{one}, environment, "-conf", corefile)
			server.AwaitStart(t)
			lab.Must(t, server.Logged("forward . runs as upstreams"))
		})
	}
}
