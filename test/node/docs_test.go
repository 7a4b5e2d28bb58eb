//go:build netns

package node

import (
	"bytes"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/test/lab"
)

// asThisMachine runs a command on a machine whose only resolver is ip.
func asThisMachine(t *testing.T, ip string, command ...string) *lab.Process {
	file := filepath.Join(t.TempDir(), "resolv.conf")
	lab.WriteFile(t, file, lab.Nameservers(ip))
	command = append(lab.WithMounts(`mount --bind "$1" /etc/resolv.conf`, file), command...)
	return lab.Start(t, command[0], command[1:]...)
}

func TestMakeRunAnswersDig(t *testing.T) {
	lab.Need(t, "dig")
	startUnbound(t, one)
	asThisMachine(t, one, "make", "-C", lab.Root(t), "run").AwaitStart(t)
	if got := lab.Run(t, "dig", "+short", "@127.0.0.1", "-p", "1053", "www.test"); got != one+"\n" {
		t.Errorf("dig printed %q", got)
	}
}

func TestLaptopUsesItsLocalStub(t *testing.T) {
	startDnsmasq(t, "127.0.0.53")
	asThisMachine(t, "127.0.0.53", lab.Binary(t, "coredns"), "-conf", filepath.Join(lab.Root(t), "Corefile.example"))
	lab.AwaitAnswerFrom(t, netip.MustParseAddrPort("127.0.0.1:1053"), "127.0.0.53")
}

func TestEveryCorefileInTheDocsStarts(t *testing.T) {
	found := 0
	lab.Must(t, filepath.WalkDir(lab.Root(t), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || filepath.Ext(path) != ".md" || strings.Contains(path, "/.tools/") {
			return err
		}
		page, err := os.ReadFile(path)
		for _, example := range corefileBlock.FindAllSubmatch(page, -1) {
			found++
			t.Run(entry.Name(), func(t *testing.T) {
				corefile := filepath.Join(t.TempDir(), "Corefile")
				lab.WriteFile(t, corefile, string(example[1]))
				asThisMachine(t, one, lab.Binary(t, "coredns"), "-conf", corefile).AwaitStart(t)
			})
		}
		return err
	}))
	if found == 0 {
		t.Error("no Corefile was found")
	}
}

func TestServeStaleExampleBridgesAnOutage(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(lab.Root(t), "docs/queries.md"))
	lab.Must(t, err)
	_, section, _ := bytes.Cut(page, []byte("## Bridging an outage"))
	corefile := filepath.Join(t.TempDir(), "Corefile")
	lab.WriteFile(t, corefile, strings.Replace(string(corefileBlock.FindSubmatch(section)[1]), "{", "{\nbind 127.0.0.1", 1))
	giving := func(address string) lab.Behaviour {
		return lab.Changing(lab.Healthy, func(reply *lab.Reply) {
			for _, record := range reply.Answer {
				if a, ok := record.(*dns.A); ok {
					a.A, a.Hdr.Ttl = net.ParseIP(address), 1
				}
			}
		})
	}
	resolver, query := lab.StartResolver(t, lab.Port53(one)), lab.Fresh("test.")
	asThisMachine(t, one, lab.Binary(t, "coredns"), "-conf", corefile).AwaitStart(t)
	gets := func(want string) error {
		if reply, err := lab.Ask("udp", lab.Loopback(53), query); err != nil || len(reply.Answer) != 1 || dns.Field(reply.Answer[0], 1) != want {
			return fmt.Errorf("got %v, %w, want %s", reply, err, want)
		}
		return nil
	}
	const expiry = 6 * time.Second // cache keeps an answer for at least 5 s
	resolver.Set(giving("198.51.100.1"))
	lab.Must(t, gets("198.51.100.1"))
	resolver.Set(lab.Silent)
	time.Sleep(expiry)
	lab.Must(t, gets("198.51.100.1"))
	time.Sleep(expiry) // the refresh has ended in SERVFAIL by now
	lab.Must(t, gets("198.51.100.1"))
	resolver.Set(giving("198.51.100.2"))
	lab.Eventually(t, func() error { return gets("198.51.100.2") })
}

var corefileBlock = regexp.MustCompile("(?ms)^(?:```|~~~) ?corefile\n(.*?)^(?:```|~~~)")
