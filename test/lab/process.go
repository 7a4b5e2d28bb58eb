package lab

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// Process is a program that runs until Stop or the end of the test.
type Process struct {
	*os.Process
	logPath string
	exited  chan struct{}
}

// Start runs a program in the background. Its output is shown if the test fails.
func Start(t testing.TB, program string, args ...string) *Process {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "output"))
	Must(t, err)
	defer log.Close()
	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // so that Stop ends its children too
	Must(t, cmd.Start())
	p := &Process{Process: cmd.Process, logPath: log.Name(), exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // being killed is its usual end
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Stop()
		if output := p.Log(); t.Failed() {
			t.Logf("%s printed:\n%s", program, output[max(0, len(output)-4000):])
		}
	})
	return p
}

// Stop kills the process and waits for it.
func (p *Process) Stop() {
	if p.Running() {
		_ = syscall.Kill(-p.Pid, syscall.SIGKILL)
	}
	<-p.exited
}

// Running reports whether the process is still there.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Log returns all that the process has printed.
func (p *Process) Log() string {
	output, _ := os.ReadFile(p.logPath)
	return string(output)
}
