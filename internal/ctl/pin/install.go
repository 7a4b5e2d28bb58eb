package pin

import (
	"context"
	"fmt"
	"io"
	"slices"
)

// AfterInstall is --pin-all.
func (p Pinner) AfterInstall(ctx context.Context, out io.Writer, underPolicy bool) error {
	plan, err := p.Plan(ctx, Options{Install: p.Cluster.RecordName, UnderPolicy: underPolicy}, (*Inventory).PlanPins)
	if err != nil {
		return fmt.Errorf("nothing was pinned: %w", err)
	}
	if p.DryRun { // the install itself would have pinned CoreDNS by now
		plan.Items = slices.DeleteFunc(plan.Items, func(item Item) bool { return isCoreDNS(plan.dns, item.Ref) })
	}
	if err := p.Run(ctx, out, plan); err != nil {
		return fmt.Errorf("the install is complete, but not the pins of `upstreamsctl pin --all`: %w", err)
	}
	return nil
}

// AfterUninstall takes out the pins of --pin-all. Only those who may see all workloads can have given it.
func (p Pinner) AfterUninstall(ctx context.Context, out io.Writer) error {
	plan, err := p.Plan(ctx, Options{Install: p.Cluster.RecordName}, (*Inventory).PlanUnpins)
	if err != nil {
		plan = Plan{Notes: []string{"any pins of --pin-all stay; `upstreamsctl unpin` takes them out: " + err.Error()}}
	}
	if len(plan.Items) == 0 {
		p.Note(plan.Notes...)
	} else if err := p.Run(ctx, out, plan); err != nil {
		return fmt.Errorf("the uninstall is complete, but for the pins of --pin-all; `upstreamsctl unpin` takes them out: %w", err)
	}
	return nil
}
