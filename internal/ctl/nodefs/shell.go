// Package nodefs reads and writes files on a node, here or over ssh, so that none is ever half written.
package nodefs

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os/exec"
	"regexp"
	"strings"
	"time"
)

//go:embed serve.sh
var serveScript string

const (
	// bootstrap is all that the login's own shell sees, be it bash, fish or csh. Whatever comes from
	// the user follows on standard input.
	bootstrap     = `read -r size && eval "$(head -c "$size")"`
	statusMissing = "44"

	// exitGrace is how long a shell gets to clean up after its input has ended.
	exitGrace = 2 * time.Second
)

var replyEnd = regexp.MustCompile(`^upstreamsctl:([0-9]+)\s*$`)

// sshOptions make an unreachable or vanished host known within ten seconds.
var sshOptions = []string{"-T", "-o", "ConnectTimeout=8", "-o", "ServerAliveInterval=3", "-o", "ServerAliveCountMax=3"}

// Host is a node to reach.
type Host struct {
	SSH  string // a destination for ssh; empty for this machine
	Sudo bool
	// Batch fails where ssh would ask for a password.
	Batch bool
}

func (h Host) String() string { return cmp.Or(h.SSH, "this machine") }

func (h Host) command() []string {
	var sudo []string
	if h.Sudo {
		sudo = []string{"sudo", "-n"}
	}
	if h.SSH == "" {
		return append(sudo, "sh", "-c", bootstrap)
	}
	remote := strings.Join(append(sudo, "sh", "-c", Quote(bootstrap)), " ")
	ssh := append([]string{"ssh"}, sshOptions...)
	if h.Batch {
		ssh = append(ssh, "-o", "BatchMode=yes")
	}
	return append(ssh, "--", h.SSH, remote)
}

// Machine tells which node a host is.
type Machine struct {
	Hostname string
	ID       string // /etc/machine-id, where there is one
	Hardware string // as uname -m has it
}

// Shell is one login to a Host, kept for a whole command: the user is asked for a password or a key
// once, and nothing is written after the lock is gone. It is not safe for concurrent use.
type Shell struct {
	Host
	Machine Machine
	process *exec.Cmd
	stop    context.CancelFunc
	in      io.WriteCloser
	out     *bufio.Reader
	stderr  bytes.Buffer
	ended   error
}

// Open logs in. The shell ends with ctx, or by Close.
func Open(ctx context.Context, host Host) (*Shell, error) {
	ctx, stop := context.WithCancel(ctx)
	argv := host.command()
	process := exec.CommandContext(ctx, argv[0], argv[1:]...)
	in, inErr := process.StdinPipe()
	out, outErr := process.StdoutPipe()
	s := &Shell{Host: host, process: process, stop: stop, in: in, out: bufio.NewReader(out)}
	process.Stderr = &s.stderr
	process.Cancel = func() error { return in.Close() }
	process.WaitDelay = exitGrace
	if err := cmp.Or(inErr, outErr, process.Start()); err != nil {
		stop()
		return nil, fmt.Errorf("%s: %w", host, err)
	}
	_, _ = fmt.Fprintf(in, "%d\n%s", len(serveScript), serveScript) // the reply tells more than a broken pipe
	_, _ = s.reply()                                                // it passes over what a login prints; if the shell has ended, call says why
	said, err := s.call(nil, "uname -n && uname -m && { cat /etc/machine-id 2>/dev/null || true; }")
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("%s: %w", host, err)
	}
	s.Machine.Hostname, said, _ = strings.Cut(said, "\n")
	s.Machine.Hardware, s.Machine.ID, _ = strings.Cut(said, "\n")
	return s, nil
}

// Close logs out, which lets go of the lock.
func (s *Shell) Close() {
	if s.ended != nil {
		return
	}
	s.stop()
	status := s.process.Wait()
	said := strings.Join(strings.Fields(s.stderr.String()), " ")
	s.ended = fmt.Errorf("no shell: %s", cmp.Or(said, fmt.Sprintf("the connection ended (%v)", status)))
}

// call runs a function of serve.sh, or a program, and gives it body to read.
func (s *Shell) call(body []byte, function string, args ...string) (string, error) {
	words := []string{function}
	for _, arg := range args {
		if strings.ContainsAny(arg, "\n\x00") {
			return "", errors.New("a path must not hold a line break")
		}
		words = append(words, Quote(arg))
	}
	if _, err := io.Copy(s.in, io.MultiReader(strings.NewReader(strings.Join(words, " ")+"\n"), bytes.NewReader(body))); err != nil {
		s.Close() // the other side would wait for the rest
		return "", s.ended
	}
	return s.reply()
}

func (s *Shell) reply() (string, error) {
	var output strings.Builder
	for {
		line, err := s.out.ReadString('\n')
		if err != nil {
			s.Close()
			return "", s.ended
		}
		end := replyEnd.FindStringSubmatch(line)
		if end == nil {
			output.WriteString(line)
			continue
		}
		switch said, status := strings.TrimSpace(output.String()), end[1]; {
		case status == "0":
			return said, nil
		case status == statusMissing:
			return "", fs.ErrNotExist
		case strings.Contains(said, "Permission denied") && !s.Sudo:
			return "", errors.New(said + "; log in as root, or give --sudo")
		default:
			return "", errors.New(cmp.Or(said, "exit status "+status))
		}
	}
}

// Quote makes text one word of a POSIX shell, and leaves a plain word as it is.
func Quote(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=./:@,"
	if text != "" && strings.Trim(text, plain) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
