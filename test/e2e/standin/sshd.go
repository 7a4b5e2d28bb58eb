//go:build e2e

package standin

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// SudoLogin is a user who is not root, and may use sudo. A host given without a user logs in as root does.
const SudoLogin = "standin-user"

const (
	rootLogin  = "standin-root"
	maxServers = 5
)

// prepareSSH makes keys and logins, and puts an ssh on PATH that reads no configuration but the test's.
// The cluster's /etc is a private copy.
func (k *K3s) prepareSSH() {
	ssh, err := exec.LookPath("ssh")
	k.must(err)
	if k.keys, err = os.MkdirTemp("/run", "standin"); err != nil {
		k.t.Fatal(err)
	}
	k.must(os.Chmod(k.keys, 0o755)) // sshd reads the authorized key as the user
	k.must(os.MkdirAll("/run/sshd", 0o755))
	write := func(name, text string) { k.must(os.WriteFile(filepath.Join(k.keys, name), []byte(text), 0o755)) }
	for _, name := range []string{"host", "login"} {
		k.must(run("", "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", filepath.Join(k.keys, name)))
	}
	hostKey, err := os.ReadFile(filepath.Join(k.keys, "host.pub"))
	k.must(err)
	write("known_hosts", "* "+string(hostKey))

	var config strings.Builder
	for n := 1; n <= maxServers; n++ {
		fmt.Fprintf(&config, "Host node%d\n  Port %d\n", n, 2200+n)
	}
	fmt.Fprintf(&config, "Host *\n  HostName 127.0.0.1\n  User %s\n  BatchMode yes\n  IdentitiesOnly yes\n  IdentityAgent none\n"+
		"  IdentityFile %[2]s/login\n  UserKnownHostsFile %[2]s/known_hosts\n  UpdateHostKeys no\n", rootLogin, k.keys)
	write("config", config.String())
	k.must(os.Chmod(filepath.Join(k.keys, "config"), 0o600))
	write("ssh", fmt.Sprintf("#!/bin/sh\nexec %s -F %s/config \"$@\"\n", ssh, k.keys))
	write("sshd_config", fmt.Sprintf("ListenAddress 127.0.0.1\nHostKey %s/host\nAuthorizedKeysFile %[1]s/login.pub\n"+
		"PidFile none\nStrictModes no\nUsePAM no\nPasswordAuthentication no\n", k.keys))
	k.t.Setenv("PATH", k.keys+":"+os.Getenv("PATH"))

	k.appendForTest("/etc/passwd", rootLogin+":*:0:0::/:/bin/sh\n"+SudoLogin+":*:4242:65534::/:/bin/bash\n")
	k.appendForTest("/etc/sudoers", "Defaults !fqdn\n"+SudoLogin+" ALL=(ALL) NOPASSWD: ALL\n")
}

func (k *K3s) appendForTest(file, text string) {
	old, err := os.ReadFile(file)
	k.must(err)
	k.must(os.WriteFile(file, append(old, text...), 0))
	k.t.Cleanup(func() { k.must(os.WriteFile(file, old, 0)) })
}

// StartSSH starts an sshd that has the server's host name and sees the server's disk.
func (s *Server) StartSSH() {
	const script = `hostname "$1" && mount --bind "$2" "$3" && exec /usr/sbin/sshd -D -f "$4" -p "$5"`
	sshd := exec.Command("unshare", "--uts", "--mount", "--propagation", "slave", "sh", "-c", script, "sh",
		s.Name, s.disk, mountPoint, filepath.Join(s.k.keys, "sshd_config"), fmt.Sprint(s.port))
	sshd.Stderr = os.Stderr
	s.k.must(sshd.Start())
	s.stopSSH = func() {
		_ = sshd.Process.Kill()
		_ = sshd.Wait()
	}
	s.k.c.Eventually("sshd", func() error {
		conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", s.port))
		if err == nil {
			conn.Close()
		}
		return err
	})
}

// StopSSH makes the server unreachable for new logins.
func (s *Server) StopSSH() { s.stopSSH() }
