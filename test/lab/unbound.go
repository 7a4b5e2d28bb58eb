package lab

import (
	"path/filepath"
	"testing"
)

// UnboundCommand returns the command that runs Unbound at ip, in the foreground and without
// validation. The settings continue its server clause.
func UnboundCommand(t testing.TB, ip, settings string) []string {
	t.Helper()
	Need(t, "unbound")
	config := filepath.Join(t.TempDir(), "unbound.conf")
	WriteFile(t, config, `server:
  interface: `+ip+`
  access-control: 0.0.0.0/0 allow
  username: ""
  chroot: ""
  pidfile: ""
  use-syslog: no
  module-config: iterator
`+settings)
	return []string{"unbound", "-d", "-c", config}
}
