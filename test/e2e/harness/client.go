//go:build e2e

package harness

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"time"

	"example.com/coredns-upstreams/test/e2e/query"
)

// A name that the cluster itself answers, and its address.
const (
	InternalName    = query.InternalName
	InternalAddress = "203.0.113.1"
)

const clientNamespace = "harness"

// LoadReport says how many queries a load sent and which it lost.
type LoadReport = query.Report

// FreshName returns an external name that no cache holds.
func FreshName() string { return query.FreshName() }

func inClientPod(args ...string) []string {
	return slices.Concat([]string{"-n", clientNamespace, "exec", "-i", "client", "--", "/client"}, args)
}

// Lookup sends one A query from a pod and returns the first address of the answer.
func (c *Cluster) Lookup(server, name string) (string, error) {
	result := run("", "kubectl", inClientPod("lookup", server, name)...)
	if result.Status != 0 {
		return "", errors.New(strings.TrimSpace(result.Stderr))
	}
	return strings.TrimSpace(result.Stdout), nil
}

// AwaitAnswer repeats Lookup until it gives want. An empty name is a fresh one each time; an empty want is any address.
func (c *Cluster) AwaitAnswer(server, name, want string) {
	c.t.Helper()
	c.Eventually("an answer from "+server, func() error {
		asked := name
		if asked == "" {
			asked = FreshName()
		}
		got, err := c.Lookup(server, asked)
		if err == nil && want != "" && got != want {
			return fmt.Errorf("%s is %s, want %s", asked, got, want)
		}
		return err
	})
}

// Load is a pod that asks each of some servers 50 times a second, once per query.
type Load struct {
	cluster *Cluster
	stdin   io.Closer
	stdout  *bufio.Reader
}

// StartLoad returns when the load has begun.
func (c *Cluster) StartLoad(servers ...string) *Load {
	c.t.Helper()
	cmd := exec.Command("kubectl", inClientPod(append([]string{"load"}, servers...)...)...)
	cmd.Stderr = c.t.Output()
	stdin, err := cmd.StdinPipe()
	c.must(err)
	stdout, err := cmd.StdoutPipe()
	c.must(err)
	c.must(cmd.Start())
	load := &Load{c, stdin, bufio.NewReader(stdout)}
	c.t.Cleanup(func() {
		stdin.Close()
		_, _ = io.Copy(io.Discard, load.stdout)
		_ = cmd.Wait()
	})
	_, err = load.stdout.ReadString('\n')
	c.must(err)
	return load
}

// Stop waits for the queries in flight, and logs and returns the outcome.
func (l *Load) Stop() LoadReport {
	t := l.cluster.t
	t.Helper()
	l.stdin.Close()
	var report LoadReport
	l.cluster.must(json.NewDecoder(l.stdout).Decode(&report))
	if report.Sent == 0 {
		t.Fatal("the load sent nothing")
	}
	t.Logf("load: lost %d of %d queries", len(report.Lost), report.Sent)
	for _, loss := range report.Lost[:min(len(report.Lost), 5)] {
		t.Logf("  %s %s %s: %s", loss.Time.Format(time.StampMilli), loss.Server, loss.Name, loss.Cause)
	}
	return report
}
