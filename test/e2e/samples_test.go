//go:build e2e

package e2e

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/test/e2e/harness"
	"example.com/coredns-upstreams/test/lab"
)

func TestCoreDNSStartsOnEachPatchedSample(t *testing.T) {
	dir := lab.Samples(t)
	c := harness.New(t)
	corefiles := map[string]string{} // where each came from
	for _, name := range []string{"k3s-current", "k3s-older", "kubeadm", "kubespray-dual", "helm-coredns"} {
		for _, step := range manifest.Steps {
			text := generated(t, c, "", patchCommand, filepath.Join(dir, "manifests", name+".yaml"), "--step", string(step))
			stream, err := manifest.Parse(name, []byte(text))
			if err != nil {
				t.Fatal(err)
			}
			found, err := manifest.Find(stream)
			if err != nil {
				t.Fatal(err)
			}
			corefiles[found[0].Corefile] = name + " after " + string(step)
		}
	}
	var running sync.WaitGroup
	for text, origin := range corefiles {
		running.Go(func() {
			if err := startsOn(t.Context(), text); err != nil {
				t.Errorf("%s: %v", origin, err)
			}
		})
	}
	running.Wait()
	if err := startsOn(t.Context(), ". {\n upstreams . {\n  tls\n }\n}\n"); err == nil || !strings.Contains(err.Error(), "tls") {
		t.Errorf("a bad Corefile gave %v", err)
	}
}

// startsOn runs our CoreDNS until it has started, in a network of its own where nothing answers.
// The kubernetes plugin wants a service account all the same.
func startsOn(ctx context.Context, corefile string) error {
	const script = `ip link set lo up && mount -t tmpfs none /run && cd /run && cat >Corefile &&
		mount -t tmpfs none /etc && echo nameserver 192.0.2.1 >/etc/resolv.conf &&
		mkdir -p secrets/kubernetes.io/serviceaccount && echo none >secrets/kubernetes.io/serviceaccount/token && exec "$0" 2>&1`
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", script, filepath.Join(harness.ImageArchiveDir(), "..", "linux-"+runtime.GOARCH, "coredns"))
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS}
	cmd.Env = append(os.Environ(), "KUBERNETES_SERVICE_HOST=127.0.0.1", "KUBERNETES_SERVICE_PORT=443")
	cmd.Stdin = strings.NewReader(corefile)
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	var log strings.Builder
	for lines := bufio.NewScanner(output); lines.Scan(); log.WriteString(lines.Text() + "\n") {
		if strings.HasPrefix(lines.Text(), "CoreDNS-") { // printed once every plugin has started
			cancel()
			_ = cmd.Wait() // killed
			return nil
		}
	}
	return errors.Join(cmd.Wait(), fmt.Errorf("it did not start:\n%s", log.String()))
}
