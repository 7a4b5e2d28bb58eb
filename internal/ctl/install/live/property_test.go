package live

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/ctl/stored"
	_ "example.com/coredns-upstreams/test/fixedseed"
)

// inMemory is the back end with a stream in place of the API server. It is killed when it has no write left.
type inMemory struct {
	*backend
	objects *manifest.Stream
	stored  string
	writes  int
	kill    context.CancelFunc
}

func (m *inMemory) read() cluster.DNS {
	return cluster.DNS{Objects: m.objects, Instances: []cluster.Instance{{CoreDNS: must(manifest.Find(m.objects))[0]}}}
}

func (m *inMemory) Read(context.Context) (install.State, error) {
	m.dns = m.read()
	return m.state(), nil
}

func (*inMemory) Preview(context.Context, install.Move) (install.Preview, error) {
	return install.Preview{}, nil
}

func (*inMemory) Before(_ context.Context, p install.Proposal) (stored.Spec, error) {
	return p.Spec, nil
}

func (*inMemory) After(context.Context, bool, stored.Spec) error {
	return nil
}

func (m *inMemory) write(change func()) {
	if m.writes--; m.writes < 0 {
		m.kill()
	} else {
		change()
	}
}

func (m *inMemory) save() {
	m.record.Format = 1
	m.stored = string(must(json.Marshal(m.record)))
}

func (m *inMemory) Apply(ctx context.Context, move install.Move) error {
	if move.Saves() {
		m.record = move.Save(m.record)
		m.write(m.save)
	}
	for i := 0; move.Action <= install.Restore && i < len(m.objects.Objects()); i++ {
		wanted := must(m.wanted(m.read(), move)).Objects()[i]
		if change, changed := newChange(move.Step, &m.objects.Objects()[i].Unstructured, &wanted.Unstructured); changed {
			m.remember(move, change)
			m.write(m.save)
			m.write(func() {
				m.objects = must(m.objects.Edit(func(objects []*manifest.Object) error {
					objects[i].Object = wanted.Object
					return nil
				}))
			})
		}
	}
	return ctx.Err()
}

const enough = 100

// run is an install, or without a request an uninstall.
func (m *inMemory) run(request *install.Request, writes int) (err error) {
	ctx, kill := context.WithCancel(context.Background())
	defer kill()
	in := &install.Installer{Progress: install.NewProgress(io.Discard), Checks: m}
	m.backend, m.writes, m.kill = &backend{Installer: in, record: must(stored.Parse(m.stored))}, writes, kill
	if request == nil {
		_, err = in.Uninstall(ctx, m, false)
	} else {
		m.given = request.Options
		_, err = in.Install(ctx, m, *request)
	}
	return err
}

// newInMemory starts from stock, or with directive from an install that has written upstreams into the Corefile.
func newInMemory(directive bool) *inMemory {
	m := &inMemory{backend: &backend{}, objects: readStream("stock.yaml")}
	if directive {
		m.record.Options.Image = "ours:0"
		m.objects, m.record.Changes = installOn(m.objects, m.record.Options)
	}
	m.save()
	return m
}

// behaviour is what decides how CoreDNS runs, but for orders that do not matter.
func (m *inMemory) behaviour() string {
	found := m.read().Instances[0]
	container, lines := found.Template.Spec.Containers[0], []string{}
	for _, volume := range found.Template.Spec.Volumes {
		lines = append(lines, "volume "+volume.Name)
	}
	for _, mount := range container.VolumeMounts {
		lines = append(lines, "mount "+mount.Name+" "+mount.MountPath)
	}
	for _, variable := range container.Env {
		lines = append(lines, variable.Name+"="+sorted(strings.Split(variable.Value, ",")))
	}
	slices.Sort(lines)
	for line := range strings.Lines(found.Corefile) {
		if words := strings.Fields(line); len(words) > 0 && words[0] == "exclude" {
			line = sorted(words)
		}
		lines = append(lines, strings.TrimSpace(line))
	}
	return fmt.Sprintln(container.Image, found.Template.Spec.DNSConfig, found.Surges()) + strings.Join(lines, "\n")
}

func sorted(words []string) string { return strings.Join(slices.Sorted(slices.Values(words)), " ") }

func drawRequest(t *rapid.T) *install.Request {
	var request install.Request
	opts := &request.Options
	opts.Image, opts.Resolvers.Nameservers = rapid.SampledFrom([]string{"ours:1", "ours:2"}).Draw(t, "image"), addrs("192.0.2.1")
	files := rapid.SampledFrom([]string{"/etc/a.conf", "/opt/dns/b.conf", "/opt/dns/c.conf", "/opt/dns/", "/run/systemd/resolve/resolv.conf"})
	opts.HostFiles = append([]string{}, rapid.SliceOfNDistinct(files, 0, 3, rapid.ID).Draw(t, "files")...)
	opts.ClusterDNS = addrs("203.0.113.1 203.0.113.2 203.0.113.3")[rapid.IntRange(0, 1).Draw(t, "from"):rapid.IntRange(1, 3).Draw(t, "to")]
	opts.MountEtc = rapid.Bool().Draw(t, "/etc")
	request.NoMountEtc = !opts.MountEtc
	return &request
}

func TestAnInstallLeavesNothingOfEarlierOnesAndCanBeRolledBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		directive := rapid.Bool().Draw(t, "directive")
		m := newInMemory(directive)
		want := func(err error, behaviour string) {
			t.Helper()
			if got := m.behaviour(); err != nil || got != behaviour {
				t.Fatalf("%v\ngot %s\nwant %s", err, got, behaviour)
			}
		}
		for range rapid.IntRange(1, 3).Draw(t, "rounds") {
			before, pod, request := m.behaviour(), m.read().Instances[0].Template.Spec, drawRequest(t)
			err := m.run(request, rapid.IntRange(1, 10).Draw(t, "writes"))
			if err != nil && rapid.Bool().Draw(t, "try another") {
				request = drawRequest(t)
				err = m.run(request, rapid.IntRange(1, 8).Draw(t, "writes"))
			}
			if rollBack := (&install.Request{RollBack: true}); err != nil && rapid.Bool().Draw(t, "roll back") {
				if err = m.run(rollBack, rapid.IntRange(0, 8).Draw(t, "writes")); err != nil {
					err = m.run(rollBack, enough)
				}
				want(err, before)
				// In another order, the pods that still serve would be replaced.
				if got := m.read().Instances[0].Template.Spec; !reflect.DeepEqual(got, pod) {
					t.Fatalf("got the pod %v, want %v", got.Containers[0].VolumeMounts, pod.Containers[0].VolumeMounts)
				}
				continue
			}
			fresh := newInMemory(directive)
			if err := fresh.run(request, enough); err != nil {
				t.Fatal(err)
			}
			want(m.run(&install.Request{}, enough), fresh.behaviour())
			if m.read().Instances[0].Applied(manifest.Plugin) != directive {
				t.Fatalf("want the directive: %t, got %s", directive, m.behaviour())
			}
		}
		_ = m.run(nil, rapid.IntRange(0, 8).Draw(t, "writes"))
		want(m.run(nil, enough), newInMemory(false).behaviour())
		for _, change := range must(manifest.Changes(readStream("stock.yaml"), m.objects)) {
			t.Fatalf("%s differs by\n%s", change.Ref, change.YAML())
		}
	})
}

func (*inMemory) Trial(context.Context, []snapshot.Replica, stored.Spec) error {
	return errors.New("only the policy has a trial")
}
