package main

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/stored"
)

func TestAFlagThatIsLeftOutDiffersFromOneThatIsTurnedOff(t *testing.T) {
	parse := func(args ...string) install.Request {
		cmd := &cobra.Command{}
		flags := addInstallFlags(cmd)
		if err := cmd.ParseFlags(args); err != nil {
			t.Fatal(err)
		}
		request, err := flags.request(cmd)
		if err != nil {
			t.Fatal(err)
		}
		return request
	}
	saved := parse("--host-file", "/a", "--host-file", "/b", "--cluster-dns", "192.0.2.1", "--mount-etc").Merge(stored.Spec{})
	if kept := parse().Merge(saved).Options; len(kept.HostFiles) != 2 || len(kept.ClusterDNS) != 1 || !kept.MountEtc {
		t.Errorf("without flags: %+v", kept)
	}
	if left := parse("--host-file", "none", "--cluster-dns", "none", "--mount-etc=false").Merge(saved).Options; len(left.HostFiles)+len(left.ClusterDNS) > 0 || left.MountEtc {
		t.Errorf("with all turned off: %+v", left)
	}
}

func TestANoteKeepsItsLines(t *testing.T) {
	var said strings.Builder
	cmd := &cobra.Command{}
	cmd.SetErr(&said)
	if printNotes(cmd, []string{"one\ntwo\x1b"}); said.String() != "note: one\n    two\\x1b\n" {
		t.Errorf("it says %q", &said)
	}
}
