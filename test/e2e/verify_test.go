//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"testing"

	"example.com/coredns-upstreams/test/e2e/harness"
)

// awaitFailures waits until exactly these checks fail, each with that text in its detail.
func awaitFailures(c *harness.Cluster, want map[string]string) {
	c.Eventually(fmt.Sprintf("verify to fail on %q", want), func() error {
		result := c.Run("", harness.UpstreamsctlPath(), "verify", "-o", "json", "--name", harness.FreshName())
		var report struct {
			Checks []struct {
				Check, Detail string
				OK            bool
			}
		}
		if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil {
			return err
		}
		failed := map[string]string{}
		for _, check := range report.Checks {
			if !check.OK {
				failed[check.Check] += check.Detail
			}
		}
		if !maps.EqualFunc(failed, want, strings.Contains) || result.Status != min(1, len(want)) {
			return fmt.Errorf("exit status %d, failing on %q", result.Status, failed)
		}
		return nil
	})
}

func TestVerifyFindsAnUndoneInstall(t *testing.T) {
	c := harness.New(t)
	stock := onePod(harness.Kubeadm)
	deployText(c, stock)
	awaitFailures(c, map[string]string{"spec": "not installed", "events": "DNSConfigForming: it passes on only three"})
	wantExit(t, c.Upstreamsctl("install", "--image", harness.Image), 0)
	awaitFailures(c, nil)
	if pin := c.Pods(dnsNamespace, dnsPods)[0].Spec.DNSConfig.Nameservers; pin[0] != "192.0.2.51" {
		t.Errorf("the pod has no IPv6, and the pin %q", pin)
	}

	// Applying the stock manifest again, as kubespray does, undoes half of it. The saved options redo it.
	deployText(c, stock)
	awaitFailures(c, map[string]string{"spec": "The install is undone", "events": "DNSConfigForming"})
	wantExit(t, c.Upstreamsctl("install"), 0)
	awaitFailures(c, nil)

	c.Resolver("192.0.2.52").Stop()
	c.Eventually("an uninstall to warn of the resolver", func() error {
		if result := c.Upstreamsctl("uninstall", "--dry-run"); !regexp.MustCompile(`192\.0\.2\.52:53 .* is down.* stock CoreDNS will send queries to it`).MatchString(result.Stderr) {
			return fmt.Errorf("%s", result)
		}
		return nil
	})

	// A replica that cannot be asked proves nothing.
	c.Kubectl("-n", dnsNamespace, "patch", "service/kube-dns", "--type=json", "-p", `[{"op": "replace", "path": "/spec/ports/1/targetPort", "value": 5353}]`)
	awaitFailures(c, map[string]string{"internal-name": "connection refused", "external-name": "connection refused"})
	wantExit(t, c.Upstreamsctl("verify"), 1, "UDP was not tested")
}
