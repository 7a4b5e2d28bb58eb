package install

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/ctl/stored"
)

// fault is what goes wrong at one call of a command.
type fault string

const (
	failBefore fault = "fail before the change"
	failAfter  fault = "fail while waiting for the change"
	killBefore fault = "kill before the change"
	killUnseen fault = "kill before the cluster has the change"
	killAfter  fault = "kill after the change"
	storeFull  fault = "a full disk"
)

var (
	faults    = []fault{failBefore, failAfter, killBefore, killUnseen, killAfter, storeFull}
	errBroken = errors.New("broken")
)

func (f fault) kills() bool { return strings.HasPrefix(string(f), "kill") }

// deployed is a CoreDNS at some step.
type deployed struct {
	level manifest.Step
	image string
}

var stock = deployed{level: Stock}

// fake is a back end and its checks. As on k3s, the cluster can lag behind what was written.
type fake struct {
	written, running deployed
	record           string // as stored
	// directive makes an install end with the step plugin.
	directive bool
	// unsafe lists the changes that would have interrupted DNS.
	unsafe []string

	// These last for one command.
	faults   map[int]fault
	calls    []string
	kill     context.CancelFunc
	previous string
	said     strings.Builder
}

func newFake() *fake { return &fake{written: stock, running: stock} }

func (f *fake) saved() (record stored.Record) {
	if f.record != "" {
		var err error
		if record, err = stored.Parse(f.record); err != nil {
			panic(err)
		}
	}
	return record
}

func (f *fake) Read(ctx context.Context) (State, error) {
	state := State{Record: f.saved(), Reached: f.running.level, Furthest: Later(f.written.level, f.running.level), Drains: true}
	state.Whole = Rank(state.Reached) >= Rank(manifest.Image)
	state.Directive = f.directive
	if state.Reached == manifest.Drain {
		state.Reached = Stock
	}
	return state, ctx.Err()
}

func (*fake) Propose(*Proposal) {}

func (*fake) Preview(_ context.Context, goal Move) (Preview, error) {
	return Preview{Diff: string(goal.Level)}, nil
}

func (f *fake) Before(ctx context.Context, p Proposal) (stored.Spec, error) {
	return p.Spec, f.call(ctx, "before", func(bool) {})
}

func (f *fake) After(ctx context.Context, last bool, _ stored.Spec) error {
	return f.call(ctx, map[bool]string{false: "check", true: "verify"}[last], func(bool) {})
}

func (f *fake) Apply(ctx context.Context, m Move) error {
	switch {
	case m.Saves():
		return f.call(ctx, "save", func(bool) { f.save(m.Save(f.saved())) })
	case m.Action == CheckServing:
		return f.call(ctx, "check stock", func(bool) {})
	}
	next := deployed{m.Level, f.previous}
	switch {
	case Rank(m.Level) < Rank(manifest.Image):
		next.image = ""
	case m.Action == Apply:
		next.image = m.Spec.Options.Image
	case m.Upgrade:
		next.image = f.saved().Options.Image
	}
	return f.call(ctx, string(m.Step), func(seen bool) {
		if m.Action == Apply && f.saved().Pending == nil {
			f.unsafe = append(f.unsafe, "a change that no record announces")
		}
		if f.written = next; seen {
			f.catchUp()
		}
	})
}

// catchUp lets the cluster run what was written.
func (f *fake) catchUp() {
	if jump := Rank(f.written.level) - Rank(f.running.level); jump*jump > 1 {
		f.unsafe = append(f.unsafe, fmt.Sprintf("from %s to %s", f.running.level, f.written.level))
	}
	f.running = f.written
}

func (f *fake) save(record stored.Record) {
	if f.record = ""; record.Pending != nil || record.Options.Image != "" {
		record.Format = 1
		text, _ := json.Marshal(record)
		f.record = string(text)
	}
}

func (f *fake) call(ctx context.Context, name string, change func(seen bool)) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	fault := f.faults[len(f.calls)]
	f.calls = append(f.calls, name)
	if fault != failBefore && fault != killBefore && fault != storeFull {
		change(fault != killUnseen)
	}
	switch {
	case fault == "":
		return nil
	case fault == storeFull:
		return StoreError{errBroken}
	case fault.kills():
		f.kill()
		return ctx.Err()
	default:
		return errBroken
	}
}

// command is one run of upstreamsctl.
type command func(context.Context, *Installer, Backend) error

func installing(request Request) command {
	return func(ctx context.Context, in *Installer, b Backend) error {
		_, err := in.Install(ctx, b, request)
		return err
	}
}

func installImage(image string) command {
	return installing(Request{Spec: stored.Spec{Options: manifest.Options{Image: image}}})
}

var rollBack = installing(Request{RollBack: true})

func uninstall(ctx context.Context, in *Installer, b Backend) error {
	_, err := in.Uninstall(ctx, b, false)
	return err
}

// run runs a command, with faults at the calls of those numbers.
func (f *fake) run(c command, faults map[int]fault) error {
	ctx, kill := context.WithCancel(context.Background())
	defer kill()
	f.faults, f.calls, f.kill, f.previous = faults, nil, kill, f.running.image
	f.said.Reset()
	return c(ctx, &Installer{Progress: NewProgress(&f.said), Checks: f}, f)
}

func (*fake) Trial(context.Context, []snapshot.Replica, stored.Spec) error {
	return errors.New("only the policy has a trial")
}
