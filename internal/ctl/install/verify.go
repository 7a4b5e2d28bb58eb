package install

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"example.com/coredns-upstreams/internal/ctl/check"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

// needed are the checks that an install is rolled back for. The other faults are not of its making.
var needed = []check.ID{
	check.ServicePort, check.ServiceEndpoints, check.Corefile, check.UnreadyReplica, check.NotInstalled, check.InstallUndone,
	check.FailingName, check.Rollout, check.DNSConfigForming,
}

// Verify gives the verdict of every other command on a snapshot of Everything. What it lets pass, it keeps in Left.
func (in *Installer) Verify(ctx context.Context, s *snapshot.Snapshot) error {
	return in.judge(ctx, s, needed)
}

func (in *Installer) judge(ctx context.Context, s *snapshot.Snapshot, needed []check.ID) (err error) {
	in.Left = nil
	s.Record.Spec, s.Record.Pending = s.Record.Saved(), nil // it is this command's own
	s.AskExpected(ctx, in.Cluster)
	for _, f := range check.Installed(s).Findings {
		if f.Fault && slices.Contains(needed, f.Check) {
			err = errors.Join(err, fmt.Errorf("%s of %s: %s", f.Check, f.Object, f.Problem))
		} else if f.Fault || f.Check == check.NodeLocalBypass || f.Check == check.NewerCoreDNS {
			in.Left = append(in.Left, f)
		}
	}
	for _, a := range s.Expected {
		if a.Err != nil {
			err = errors.Join(err, fmt.Errorf("cannot ask pod %s: %w", a.Replica.Pod.Name, a.Err))
		}
	}
	return err
}

// awaitVerdict gives some checks a moment to pass. A CoreDNS that is scaled to zero has none to pass.
func (in *Installer) awaitVerdict(ctx context.Context, needed ...check.ID) error {
	return in.AwaitChecks(ctx, func(ctx context.Context) error {
		s, err := snapshot.Read(ctx, in.Cluster, snapshot.Everything)
		if err == nil && s.DNS.Instances[0].Live.Counts().Wanted > 0 {
			err = in.judge(ctx, s, needed)
		}
		return err
	})
}

// checkHasPlugin wants proof of each pod, since a stock image comes up just as well.
func (in *Installer) checkHasPlugin(ctx context.Context) error {
	s, err := snapshot.Read(ctx, in.Cluster, snapshot.States)
	if err != nil {
		return err
	}
	return snapshot.ForEach(s.Ready(), func(r *snapshot.Replica) error {
		switch image := r.Instance.Image(); {
		case r.Version != "":
			return nil
		case r.Err == nil:
			return PermanentError{fmt.Errorf("the image %s is a CoreDNS without the upstreams plugin", image)}
		default:
			return fmt.Errorf("nothing shows that the image %s has the upstreams plugin: pod %s does not answer as upstreams, and its metrics cannot be read: %w",
				image, r.Pod.Name, r.Err)
		}
	})
}
