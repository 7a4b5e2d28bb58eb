//go:build netns

package bench

import (
	"flag"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/coredns-upstreams/test/lab"
)

var saturation = flag.Duration("saturation", 2*time.Second, "how long each of the cost runs lasts")

// costRuns are short and many, because the speed of a virtual machine changes from one minute to the next.
const costRuns = 15

// BenchmarkCost saturates us and stock forward in turn. System calls take over 40% of the time, and
// profile-guided optimisation gained nothing, so the build does not use it.
func BenchmarkCost(b *testing.B) {
	lab.Need(b, "dnsperf")
	names := nameFile(b)
	servers := []string{"192.0.2.11", "192.0.2.12", "192.0.2.13"}
	for _, ip := range servers {
		startMirror(b, ip)
	}
	s := setting{listen: lab.Port53("192.0.2.10"), file: configFile(b, lab.Nameservers(servers...)), servers: servers}
	commands := [2][]string{coredns(b, lab.Binary(b, "coredns"), s, "upstreams . "+s.file), stock.command(b, s)}

	for _, command := range commands {
		// Most of the resident memory is the program's own file, and how much of that counts depends on
		// how it got into the page cache. Fresh copies start equal.
		fresh := filepath.Join(b.TempDir(), "coredns")
		lab.Run(b, "cp", command[0], fresh)
		command[0] = fresh
	}

	var cpu, rate, memory [2][]float64
	for range costRuns {
		for i, command := range commands {
			process := lab.Start(b, command[0], command[1:]...)
			process.AwaitStart(b)
			before := cpuSeconds(b, process)
			output := lab.Run(b, "dnsperf", "-s", s.listen.Addr().String(), "-d", names, "-l", fmt.Sprint(saturation.Seconds()))
			cpu[i] = append(cpu[i], 1e6*(cpuSeconds(b, process)-before)/number(b, output, `NOERROR (\d+)`))
			rate[i] = append(rate[i], number(b, output, `Queries per second: +([\d.]+)`))
			memory[i] = append(memory[i], peakMiB(b, process))
			process.Stop()
		}
	}

	results := newTable("median (range)", "upstreams", "forward", "median ratio of a pair")
	add := func(name, format string, runs [2][]float64) {
		cells, ratios := []string{name}, make([]float64, costRuns)
		for i := range ratios {
			ratios[i] = runs[0][i] / runs[1][i]
		}
		slices.Sort(ratios)
		for _, values := range runs {
			slices.Sort(values)
			cells = append(cells, fmt.Sprintf(format+" ("+format+" to "+format+")", values[costRuns/2], values[0], values[costRuns-1]))
		}
		results.row(append(cells, fmt.Sprintf("%.2f", ratios[costRuns/2]))...)
	}
	add("CPU time per query, µs", "%.1f", cpu)
	add("queries a second", "%.0f", rate)
	add("peak memory, MiB", "%.1f", memory)
	publish(b, "cost", results.String())
}

// nameFile lists more names than can be in flight, so that no two queries share an exchange.
func nameFile(t testing.TB) string {
	var names strings.Builder
	for n := range 200_000 {
		fmt.Fprintf(&names, "n%d.test A\n", n)
	}
	return configFile(t, names.String())
}

// startMirror is a resolver that costs next to nothing: it appends an address to each query.
func startMirror(t testing.TB, ip string) {
	socket, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(lab.Port53(ip)))
	lab.Must(t, err)
	t.Cleanup(func() { socket.Close() })
	go func() {
		const flags, answers = 2, 7
		record := []byte{0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 30, 0, 4, 192, 0, 2, 1}
		buffer := make([]byte, 1024)
		for {
			n, client, err := socket.ReadFromUDPAddrPort(buffer)
			if err != nil {
				return
			}
			buffer[flags], buffer[answers] = buffer[flags]|0x80, 1
			_, _ = socket.WriteToUDPAddrPort(append(buffer[:n], record...), client)
		}
	}()
}

func number(t testing.TB, text, pattern string) float64 {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("no %s in:\n%s", pattern, text[max(0, len(text)-2000):])
	}
	value, err := strconv.ParseFloat(match[1], 64)
	lab.Must(t, err)
	return value
}

func procFile(t testing.TB, process *lab.Process, name string) string {
	content, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", process.Pid, name))
	lab.Must(t, err)
	return string(content)
}

func cpuSeconds(t testing.TB, process *lab.Process) float64 {
	const ticksPerSecond = 100
	stat := procFile(t, process, "stat")
	return (number(t, stat, `\) (?:\S+ ){11}(\d+)`) + number(t, stat, `\) (?:\S+ ){12}(\d+)`)) / ticksPerSecond
}

func peakMiB(t testing.TB, process *lab.Process) float64 {
	return number(t, procFile(t, process, "status"), `VmHWM:\s+(\d+)`) / 1024
}
