package agent

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"time"

	"example.com/coredns-upstreams/internal/resolvers"
)

const (
	// maxWaiting is how many queries systemd-resolved takes on one connection.
	maxWaiting = 32
	// maxChannels leaves the node's programs 256 of systemd-resolved's 2,048 queries, and over half of its 128 connections.
	maxChannels = 56
	// maxHeld bounds each queue of queries that have no place yet. CoreDNS has no more in flight by default.
	maxHeld = 4096
	// holdFor leaves a held query the time to be answered before its client gives up.
	holdFor = 2 * time.Second
	// channelLifetime is how long a channel outlives its last query. It is longer than any client waits,
	// and than the 5 s after which systemd-resolved tries another server. At 10 s resolved would close it.
	channelLifetime = 8 * time.Second
	// evictAfter is when the queries of a channel may give way to new ones. They are likely to have a dead route.
	evictAfter = time.Second
)

// profile is how a kind of resolver is asked.
type profile struct {
	network string
	// repeatAfter doubles with each repeat of a datagram.
	repeatAfter time.Duration
	// lifetime is how long a query without a reply keeps its place, at least.
	lifetime time.Duration
	// evicts is false if the resolver works on after a query is given up, so that no place comes free.
	evicts bool
}

var (
	// resolvedOverTCP is preferred, because resetting a connection frees its queries.
	resolvedOverTCP = profile{network: "tcp", lifetime: channelLifetime, evicts: true}
	// resolvedOverUDP is for DNSStubListener=udp. resolved keeps a query for a dead route for two minutes.
	// It ignores repeats, so they only make up for a full socket buffer.
	resolvedOverUDP = profile{network: "udp", repeatAfter: time.Second, lifetime: 2 * time.Minute}
	// otherResolver uses UDP, because dnsmasq forks for each connection and works through it one query at
	// a time. It tries another server only when its client asks again.
	otherResolver = profile{network: "udp", repeatAfter: 200 * time.Millisecond, lifetime: channelLifetime, evicts: true}
)

// resolvedChannels is how many channels systemd-resolved can bear. It opens a socket for each waiting
// query, and systemd allows a service 1,024 files by default. A quarter of them stays for the node.
func resolvedChannels(hostRoot string) int {
	files, found := resolvedFileLimit(hostRoot)
	if !found {
		return maxChannels
	}
	return max(1, min(maxChannels, files/4*3/maxWaiting))
}

var softFileLimit = regexp.MustCompile(`(?m)^Max open files +(\d+)`)

// resolvedFileLimit looks only at the processes of resolved's user, since any pod can take its name.
func resolvedFileLimit(hostRoot string) (files int, found bool) {
	folder, err := os.Stat(hostRoot + filepath.Dir(resolvers.ResolvedFile))
	if err != nil {
		return 0, false
	}
	processes, _ := os.ReadDir(hostRoot + "/proc")
	for _, process := range processes {
		if info, err := process.Info(); err != nil || !info.IsDir() || owner(info) != owner(folder) {
			continue
		}
		path := hostRoot + "/proc/" + process.Name()
		if command, _ := os.ReadFile(path + "/cmdline"); !bytes.Contains(command, []byte("/systemd-resolved\x00")) {
			continue
		}
		limits, _ := os.ReadFile(path + "/limits")
		if match := softFileLimit.FindSubmatch(limits); match != nil {
			files, err := strconv.Atoi(string(match[1]))
			return files, err == nil
		}
	}
	return 0, false
}

func owner(info fs.FileInfo) uint32 { return info.Sys().(*syscall.Stat_t).Uid }
