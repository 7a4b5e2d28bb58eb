package install

import (
	"fmt"
	"strings"
	"testing"

	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/stored"
)

func TestAPlanTouchesTheCachesOnlyWhereASpecHasTheFlag(t *testing.T) {
	with, without := stored.Spec{Options: manifest.Options{NodeCache: true}}, stored.Spec{}
	installed := func(spec stored.Spec, pending *stored.Pending) State {
		return State{Record: stored.Record{Spec: spec, Pending: pending}, Reached: manifest.Image, Furthest: manifest.Image, Whole: true, Drains: true}
	}
	rollBack := func(s State) []Move {
		moves, err := PlanRollBack(s)
		if err != nil {
			t.Fatal(err)
		}
		return moves
	}
	dropping := &stored.Pending{Upgrade: true, Obsolete: with.Options}
	for _, c := range []struct {
		moves []Move
		want  string
	}{
		{PlanInstall(installed(without, nil), without), "image verify"},
		{PlanInstall(installed(without, nil), with), "trial image verify caches=true"},
		{PlanInstall(installed(with, nil), without), "image verify caches=false"},
		{PlanInstall(installed(without, dropping), without), "image verify caches=false"},
		{rollBack(installed(without, &stored.Pending{Spec: with, Upgrade: true})), "caches=false image drain"},
		{rollBack(installed(with, dropping)), "caches=true image drain"},
		{PlanUninstall(installed(without, nil)), "image verify drain"},
		{PlanUninstall(installed(with, nil)), "caches=false image verify drain"},
		{PlanRestore(installed(with, nil), PlanUninstall(installed(with, nil))[:2]), "image caches=true"},
	} {
		var words []string
		for _, m := range c.moves {
			if m.Action == FitCaches {
				words = append(words, fmt.Sprint("caches=", m.Spec.Options.NodeCache))
			} else if !m.Saves() {
				words = append(words, m.String())
			}
		}
		if got := strings.Join(words, " "); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
