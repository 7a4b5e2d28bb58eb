//go:build e2e

package harness

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// longestCommand ends a command that hangs, so that its test fails with diagnostics and the others still run.
const longestCommand = 8 * time.Minute

// Result is what a command left. Status is -1 when it did not start or was killed.
type Result struct {
	Stdout, Stderr string
	Status         int
}

func (r Result) String() string {
	return fmt.Sprintf("exit status %d\n%s%s", r.Status, r.Stderr, r.Stdout)
}

func run(stdin, program string, args ...string) Result {
	ctx, cancel := context.WithTimeout(context.Background(), longestCommand)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	cmd.WaitDelay = time.Second
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		fmt.Fprintln(&stderr, err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Run runs a program on node1 and logs its status and errors. No status fails the test.
func (c *Cluster) Run(stdin, program string, args ...string) Result {
	c.t.Helper()
	c.markFailure()
	result := run(stdin, program, args...)
	c.t.Logf("%s %q: exit status %d\n%s", filepath.Base(program), args, result.Status, result.Stderr)
	return result
}

// Upstreamsctl runs the built program and logs all that it prints. No status fails the test.
func (c *Cluster) Upstreamsctl(args ...string) Result {
	c.t.Helper()
	c.markFailure()
	result := run("", UpstreamsctlPath(), args...)
	c.t.Logf("upstreamsctl %q: %s", args, result)
	return result
}

// Kubectl returns the standard output of a command that must succeed.
func (c *Cluster) Kubectl(args ...string) string {
	c.t.Helper()
	return c.kubectl("", args...)
}

// Apply is `kubectl apply`.
func (c *Cluster) Apply(manifest string) {
	c.t.Helper()
	c.kubectl(manifest, "apply", "-f", "-")
}

func (c *Cluster) kubectl(stdin string, args ...string) string {
	c.t.Helper()
	c.markFailure()
	result := run(stdin, "kubectl", args...)
	if result.Status != 0 {
		c.t.Fatalf("kubectl %q: %s", args, result)
	}
	return result.Stdout
}
