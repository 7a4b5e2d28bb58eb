package install

import (
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/stored"
	_ "example.com/coredns-upstreams/test/fixedseed"
)

// want ends the test unless CoreDNS is as given, has got there safely, and nothing is unfinished.
func (f *fake) want(t rapid.TB, err error, want deployed) {
	t.Helper()
	record := f.saved()
	if err != nil || f.running != want || f.written != want || len(f.unsafe) > 0 || record.Pending != nil || record.Options.Image != want.image {
		t.Fatalf("after %q: %v\nit runs %v of %v, want %v\nunsafe: %q\nrecord: %s", f.calls, err, f.running, f.written, want, f.unsafe, f.record)
	}
}

func installed(image string) deployed { return deployed{manifest.Image, image} }

func withDirective(image string) deployed { return deployed{manifest.Plugin, image} }

type journey struct {
	from, to deployed
	command  command
	calls    string
}

var journeys = map[string]journey{
	"install":               {stock, installed("new"), installImage("new"), "before, save, drain, image, verify, save"},
	"upgrade":               {installed("old"), installed("new"), installImage("new"), "before, save, image, verify, save"},
	"uninstall":             {installed("old"), stock, uninstall, "image, check stock, drain, save"},
	"install a directive":   {stock, withDirective("new"), installImage("new"), "before, save, drain, image, check, plugin, verify, save"},
	"upgrade a directive":   {withDirective("old"), withDirective("new"), installImage("new"), "before, save, image, check, plugin, verify, save"},
	"uninstall a directive": {withDirective("old"), stock, uninstall, "plugin, image, check stock, drain, save"},
}

func (j journey) start(t *testing.T) *fake {
	f := newFake()
	if f.directive = Later(j.from.level, j.to.level) == manifest.Plugin; j.from != stock {
		f.want(t, f.run(installImage(j.from.image), nil), j.from)
	}
	return f
}

func TestTheOrderOfTheSteps(t *testing.T) {
	for name, journey := range journeys {
		f := journey.start(t)
		f.want(t, f.run(journey.command, nil), journey.to)
		if got := strings.Join(f.calls, ", "); got != journey.calls {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestEveryFaultAtEveryStep(t *testing.T) {
	for name, journey := range journeys {
		calls := strings.Split(journey.calls, ", ")
		for n, call := range calls {
			for _, what := range faults {
				t.Run(fmt.Sprintf("%s/%d %s/%s", name, n, call, what), func(t *testing.T) {
					faulted := func() (*fake, error) {
						f := journey.start(t)
						return f, f.run(journey.command, map[int]fault{n: what})
					}
					f, err := faulted()
					// After the last check there is no reason to go back.
					checked := n == len(calls)-1 || journey.to == stock && call == "drain"
					goesBack := (what == failBefore || what == failAfter) && call != "before" && call != "save" && !checked
					switch {
					case err == nil:
						t.Fatal("it has not failed")
					case strings.Contains(err.Error(), "rolled back") != goesBack, strings.Contains(err.Error(), "interrupted") != what.kills():
						t.Fatalf("it says: %v", err)
					case strings.Count(f.said.String()+err.Error(), errBroken.Error()) > 1:
						t.Fatalf("it says why more than once: %s%v", &f.said, err)
					case goesBack:
						f.want(t, nil, journey.from)
					case len(f.calls) != n+1:
						t.Fatalf("it has gone on: %q", f.calls)
					}
					f.want(t, f.run(journey.command, nil), journey.to)

					f, _ = faulted()
					f.want(t, f.run(uninstall, nil), stock)

					f, _ = faulted()
					if finished := checked && f.running == journey.to && f.saved().Pending == nil; journey.to != stock && !goesBack && !finished {
						if err = f.run(rollBack, nil); len(f.calls) == 0 && strings.Contains(err.Error(), "nothing to roll back") {
							err = nil
						}
						f.want(t, err, journey.from)
					}
				})
			}
		}
	}
}

func TestARollbackThatFailsCanBeFinished(t *testing.T) {
	const verify = 4
	for n := range 3 {
		for _, what := range []fault{failBefore, killUnseen, killAfter} {
			f := newFake()
			err := f.run(installImage("new"), map[int]fault{verify: failAfter, verify + 1 + n: what})
			if !strings.Contains(err.Error(), "could not all be rolled back") || !errors.Is(err, errBroken) {
				t.Errorf("%d, %s: %v", n, what, err)
			}
			if err = nil; f.saved().Pending != nil {
				err = f.run(rollBack, nil)
			}
			f.want(t, err, stock)
		}
	}
}

func TestEveryInterruptedInstallResumesAndRollsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f, images := newFake(), rapid.SampledFrom([]string{"a", "b", "c"})
		installed := installed
		if f.directive = rapid.Bool().Draw(t, "directive"); f.directive {
			installed = withDirective
		}
		before := stock // the last state that was verified
		for range rapid.IntRange(1, 5).Draw(t, "rounds") {
			image := ""
			for range rapid.IntRange(1, 4).Draw(t, "attempts") {
				image = images.Draw(t, "image")
				c := rapid.SampledFrom([]command{installImage(image), installImage(image), rollBack}).Draw(t, "command")
				_ = f.run(c, rapid.MapOfN(rapid.IntRange(0, 10), rapid.SampledFrom(faults), 1, 3).Draw(t, "faults"))
				if rapid.Bool().Draw(t, "the cluster catches up") {
					f.catchUp()
				}
				if record := f.saved(); record.Pending == nil && record.Options.Image != "" {
					before = installed(record.Options.Image)
				}
			}
			switch pending := f.saved().Pending; rapid.SampledFrom([]string{"resume", "roll back", "uninstall"}).Draw(t, "way out") {
			case "uninstall":
				before = stock
				_ = f.run(uninstall, map[int]fault{rapid.IntRange(0, 4).Draw(t, "killed at"): killUnseen})
				f.want(t, f.run(uninstall, nil), before)
			case "resume":
				if pending != nil {
					before = installed(pending.Options.Image)
					f.want(t, f.run(installImage(""), nil), before)
				}
			default:
				if pending != nil {
					f.want(t, f.run(rollBack, nil), before)
				}
			}
			f.want(t, nil, before)
		}
	})
}

func TestADryRunOnlyChecks(t *testing.T) {
	f := newFake()
	f.want(t, f.run(installing(Request{Spec: stored.Spec{Options: manifest.Options{Image: "a"}}, DryRun: true}), nil), stock)
	if len(f.calls) != 1 || f.calls[0] != "before" {
		t.Errorf("it has called %q", f.calls)
	}
}

func TestChoicesAreSavedUntilAFlagEndsThem(t *testing.T) {
	saved := Request{Spec: stored.Spec{SkipNames: []string{"db.test"}, Options: manifest.Options{FailoverNXDOMAIN: true}}}.Merge(stored.Spec{})
	if resumed := (Request{}).Merge(saved); !resumed.Options.FailoverNXDOMAIN || len(resumed.SkipNames) != 1 {
		t.Errorf("without flags: %+v", resumed)
	}
	given := Request{Spec: stored.Spec{Names: []string{"db.test"}}, NoFailover: true}
	if changed := given.Merge(saved); changed.Options.FailoverNXDOMAIN || len(changed.SkipNames) != 0 {
		t.Errorf("with flags: %+v", changed)
	}
}

func TestFlagsReplaceTheirSavedValues(t *testing.T) {
	one, two := []netip.Addr{netip.MustParseAddr("192.0.2.1")}, []netip.Addr{netip.MustParseAddr("192.0.2.2")}
	saved := manifest.Options{Image: "a", HostFiles: []string{"/a"}, ClusterDNS: one, MountEtc: true}
	for _, test := range []struct {
		given      manifest.Options
		noMountEtc bool
		want       manifest.Options
	}{
		{manifest.Options{}, false, saved},
		{manifest.Options{HostFiles: []string{"/b"}, ClusterDNS: two}, false, manifest.Options{Image: "a", HostFiles: []string{"/b"}, ClusterDNS: two, MountEtc: true}},
		{manifest.Options{HostFiles: []string{}, ClusterDNS: []netip.Addr{}}, true, manifest.Options{Image: "a"}},
	} {
		f := newFake()
		f.want(t, f.run(installing(Request{Spec: stored.Spec{Options: saved}}), nil), installed("a"))
		f.want(t, f.run(installing(Request{Spec: stored.Spec{Options: test.given}, NoMountEtc: test.noMountEtc}), nil), installed("a"))
		if got := f.saved().Options; !reflect.DeepEqual(got, test.want) {
			t.Errorf("it has saved %+v, want %+v", got, test.want)
		}
	}
}
