// Package install plans an install, an upgrade, a rollback or an uninstall, and makes the moves on a back end.
package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/coredns-upstreams/internal/ctl/check"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/ctl/stored"
)

var errInterrupted = errors.New("interrupted; run the command again to finish")

// Installer runs plans.
type Installer struct {
	// Cluster is nil where there is only a disk to write to.
	Cluster  *cluster.Client
	Progress *Progress
	Timeout  time.Duration
	Checks   Checks
	// Left is what is wrong after an install, and was no reason to roll it back.
	Left []check.Finding
	Way  Way
}

// Way is how a back end stands to the policy.
type Way int

// The ways.
const (
	WithoutPolicy Way = iota
	ByPolicy
	BeneathPolicy // an earlier install is taken out, and CoreDNS loses nothing by it
)

// Install installs, upgrades, resumes or rolls back, and returns the diff of the whole change.
func (in *Installer) Install(ctx context.Context, b Backend, request Request) (diff string, err error) {
	state, err := b.Read(ctx)
	if err != nil {
		return "", err
	}
	r := &run{Installer: in, backend: b, dryRun: request.DryRun, asksForCaches: request.Options.NodeCache}
	if request.RollBack {
		moves, err := PlanRollBack(state)
		if err == nil {
			err = r.follow(ctx, "rolling back", moves)
		}
		return r.diff, interrupted(ctx, err)
	}
	proposal := Proposal{Spec: request.Merge(state.Saved()), Request: request}
	proposal.Installed, proposal.Last = state.Whole && (state.Pending == nil || state.Pending.Upgrade), state.last(proposal.Spec)
	if proposal.Resumed = state.Pending != nil; proposal.Spec.Options.Image == "" {
		return "", errors.New("name the image with --image, or on k3s with --image or --image-archive")
	}
	b.Propose(&proposal)
	r.render = proposal.Render
	spec, err := in.Checks.Before(ctx, proposal)
	if err != nil {
		return "", interrupted(ctx, err)
	}
	if err := in.checkShadows(proposal, spec); err != nil {
		return "", err
	}
	err = r.follow(ctx, "step", PlanInstall(state, spec))
	if err != nil && ctx.Err() != nil && !request.DryRun {
		return "", fmt.Errorf("%w, or with --rollback to go back", errInterrupted)
	}
	return r.diff, r.undo(ctx, err, func() ([]Move, error) {
		state, err := b.Read(ctx)
		if err != nil || state.Pending == nil {
			return nil, err
		}
		return PlanRollBack(state)
	})
}

// Uninstall leads back to stock CoreDNS, and returns the diff of the whole change.
func (in *Installer) Uninstall(ctx context.Context, b Backend, dryRun bool) (diff string, err error) {
	state, err := b.Read(ctx)
	if err != nil {
		return "", err
	}
	r := &run{Installer: in, backend: b, dryRun: dryRun}
	err = r.follow(ctx, "step", PlanUninstall(state))
	return r.diff, r.undo(ctx, err, func() ([]Move, error) { return PlanRestore(state, r.begun), nil })
}

// run is one command on one back end.
type run struct {
	*Installer
	backend Backend
	dryRun  bool
	diff    string
	begun   []Move
	render  func(stored.Spec) (manifest.Result, error)
	// These are as previewed.
	planned []manifest.CoreDNS
	caches  []cacheChange
	// asksForCaches says that --node-cache was given, and is not just saved.
	asksForCaches bool
}

// follow previews a plan, and unless this is a dry run, makes its moves.
func (r *run) follow(ctx context.Context, verb string, moves []Move) error {
	if r.Way == BeneathPolicy { // the policy's own plan deals with the caches
		moves = slices.DeleteFunc(moves, func(m Move) bool { return m.Action == FitCaches })
	}
	goal := Move{Action: Remove, Step: manifest.Drain, Level: Stock}
	for _, m := range moves {
		if m.Action <= Restore {
			goal = m
		}
	}
	preview, err := r.backend.Preview(ctx, goal)
	if r.diff = preview.Diff; err == nil {
		err = r.previewCaches(ctx, moves)
	}
	if err == nil {
		err = r.previewAgent(ctx, goal, preview)
	}
	if err != nil || r.dryRun {
		return err
	}
	// The record goes last, since a rerun may need it.
	steps := r.steps(moves)
	last := len(steps) - 1
	return r.take(ctx, verb, slices.Concat(preview.First, steps[:last], preview.Last, steps[last:]))
}

// undo follows the way back after a failure. An interrupt stops where it is, and so does a failure
// before the first change to CoreDNS, or after the last check.
func (r *run) undo(ctx context.Context, cause error, back func() ([]Move, error)) error {
	if cause == nil || ctx.Err() != nil || len(r.begun) == 0 || r.begun[len(r.begun)-1].Saves() || errors.As(cause, new(StoreError)) {
		return interrupted(ctx, cause)
	}
	moves, err := back()
	if err == nil && len(moves) == 0 {
		return cause
	}
	if err == nil {
		r.Progress.Sayf("that has failed; the reason follows the rollback")
		err = r.take(ctx, "rolling back", r.steps(moves))
	}
	if err != nil {
		return fmt.Errorf("%w\nThe steps could not all be rolled back: %w", cause, interrupted(ctx, err))
	}
	return fmt.Errorf("%w\nThe steps were rolled back", cause)
}

func interrupted(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return errInterrupted
	}
	return err
}

func (r *run) steps(moves []Move) (steps []Step) {
	for _, m := range moves {
		steps = append(steps, Step{m.String(), func(ctx context.Context) error {
			r.begun = append(r.begun, m)
			return r.move(ctx, m)
		}})
	}
	return steps
}

func (r *run) take(ctx context.Context, verb string, steps []Step) error {
	n, shown := 0, len(slices.DeleteFunc(slices.Clone(steps), func(s Step) bool { return s.Name == "" }))
	for _, step := range steps {
		if step.Name != "" {
			n++
			r.Progress.Sayf("%s %d/%d: %s", verb, n, shown, step.Name)
		}
		if err := step.Take(ctx); err != nil {
			return fmt.Errorf("step %s: %w", cmp.Or(step.Name, "record"), err)
		}
	}
	if r.Cluster == nil {
		return nil
	}
	return r.fitAgent(ctx)
}

func (r *run) move(ctx context.Context, m Move) error {
	switch {
	case m.Action == Check:
		if m.Step == manifest.Image && r.Cluster != nil {
			if err := r.AwaitChecks(ctx, r.checkHasPlugin); err != nil {
				return err
			}
		}
		return r.Checks.After(ctx, m.Last, m.Spec)
	case r.Cluster == nil:
		return r.backend.Apply(ctx, m)
	case m.Action == StartAgent:
		return r.startAgent(ctx)
	case m.Action == TryCaches:
		return r.tryCaches(ctx, m.Spec)
	case m.Action == FitCaches:
		return r.fitCaches(ctx, m)
	case m.Action == CheckServing: // outside names are now up to the resolvers that kubelet gives stock CoreDNS
		return r.awaitVerdict(ctx, check.ServicePort, check.ServiceEndpoints, check.FailingName)
	case m.Step == manifest.Drain:
		return r.reloading(ctx, m, func() error { return r.backend.Apply(ctx, m) })
	default:
		return r.backend.Apply(ctx, m)
	}
}

// NodePermissions are what the checks of an install need besides those of Require.
var NodePermissions = []cluster.Permission{{Verb: "list", Resource: "nodes"}, {Verb: "get", Resource: "nodes/proxy"}}

// Require makes sure that the user may wait and verify, and do the rest, before anything is changed.
func (in *Installer) Require(ctx context.Context, rest ...cluster.Permission) error {
	c := in.Cluster
	own := []cluster.Permission{
		c.Permission("patch", "deployments.apps"), c.Permission("patch", "pods"), c.Permission("get", "pods/proxy"),
		c.Permission("get", "configmaps"), c.Permission("create", "configmaps"), c.Permission("patch", "configmaps"), c.Permission("delete", "configmaps"),
	}
	return c.Require(ctx, slices.Concat(snapshot.Permissions(c), own, rest)...)
}

// Locked runs work while no other command does, if the user may do what is needed. A dry run disturbs nobody.
func (in *Installer) Locked(ctx context.Context, dryRun bool, needed []cluster.Permission, work func(context.Context) error) error {
	if dryRun {
		return work(ctx)
	}
	if err := in.Require(ctx, slices.Concat(needed, in.Cluster.LockPermissions())...); err != nil {
		return err
	}
	return in.Cluster.Lock(ctx, in.Cluster.RecordName, work)
}
