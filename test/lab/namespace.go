package lab

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"testing"
)

const isolatedVariable = "LAB_ISOLATED"

// Isolate is a TestMain that runs the tests in new network, mount and process namespaces, which
// needs root. There, 192.0.2.0/24 is local like loopback, nothing else has a route, and /run is empty.
func Isolate(m *testing.M) {
	if os.Getenv(isolatedVariable) != "" {
		os.Exit(m.Run())
	}
	// Build first: inside, a module that is still missing cannot be fetched.
	if output, err := build(); err != nil {
		fmt.Fprintf(os.Stderr, "make build: %v\n%s", err, output)
		os.Exit(1)
	}
	const setup = `ip link set lo up && ip address add 192.0.2.1/24 dev lo && mount -t tmpfs lab /run && "$@"`
	args := []string{"--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", setup, "sh"}
	cmd := exec.Command("unshare", append(args, os.Args...)...)
	cmd.Env = append(os.Environ(), isolatedVariable+"=1")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		if !errors.As(err, new(*exec.ExitError)) || os.Getuid() != 0 {
			fmt.Fprintf(os.Stderr, "these tests need root, unshare and ip: %v\n", err)
		}
		os.Exit(1)
	}
}

// Port53 returns ip with the DNS port.
func Port53(ip string) netip.AddrPort { return netip.AddrPortFrom(netip.MustParseAddr(ip), 53) }

// WithMounts is a wrapper for StartCoreDNSAt: it runs script, and then the program, in a new mount
// namespace. The script sees args as $1, $2...
func WithMounts(script string, args ...string) []string {
	script = fmt.Sprintf("set -e\n%s\nshift %d\nexec \"$@\"", script, len(args))
	return append([]string{"unshare", "--mount", "sh", "-c", script, "sh"}, args...)
}
