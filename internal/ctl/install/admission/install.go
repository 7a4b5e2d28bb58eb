// Package admission is the back end that changes CoreDNS's pods through admission policies, and leaves
// its workloads and its Corefile to their owners.
package admission

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

// Choice is the flag --policy.
type Choice int

// The choices.
const (
	WherePossible Choice = iota
	IfInUse
	Wanted
	Declined
)

// Earlier uninstalls what another back end has installed, and returns the diff.
type Earlier func(ctx context.Context, in *install.Installer, onK3s, dryRun bool) (diff string, err error)

const noPolicies = "the API server has no MutatingAdmissionPolicy (Kubernetes 1.36, or a feature gate in 1.34 and 1.35)"

// Chosen decides whether an install goes through the policy. If not, it says what would make the install last.
func Chosen(ctx context.Context, in *install.Installer, choice Choice, request install.Request) (bool, error) {
	s, err := read(ctx, in)
	switch {
	case err != nil && choice == IfInUse: // k3s install knows better what is wrong
		return false, ctx.Err()
	case err != nil:
		return false, err
	case s.ByPolicy() && choice == Declined:
		return false, errors.New("CoreDNS runs upstreams through the policy; to do without it, run `upstreamsctl uninstall` first")
	case choice == Declined, request.RollBack:
		return s.ByPolicy(), nil
	}
	var obstacle error
	switch {
	case s.DNS.Policies.Version == "":
		obstacle = errors.New(noPolicies)
	case len(request.Options.Overlays) > 0:
		obstacle = errors.New("the policy changes only pods, and carries no --overlay")
	case choice != Wanted && !s.ByPolicy() && (choice == IfInUse || s.DNS.Record != nil || slices.ContainsFunc(s.DNS.Instances, isChanged)):
		obstacle = errors.New("here that takes --policy")
	default:
		obstacle = in.Cluster.Require(ctx, permissions(in.Cluster)...)
	}
	if obstacle != nil && (choice == Wanted || s.ByPolicy()) {
		return false, fmt.Errorf("cannot install through the policy: %w", obstacle)
	}
	if obstacle != nil {
		in.Progress.Note("only an install through the policy outlasts every upgrade and owner of CoreDNS, but " + obstacle.Error())
	}
	return obstacle == nil, nil
}

// InUse reports whether an uninstall has a policy or its pods to deal with.
func InUse(ctx context.Context, in *install.Installer) (bool, error) {
	s, err := read(ctx, in)
	return s.ByPolicy(), err
}

// read names every permission that a user lacks, and not only the first.
func read(ctx context.Context, in *install.Installer) (*snapshot.Snapshot, error) {
	s, err := snapshot.Read(ctx, in.Cluster, snapshot.Pods)
	if apierrors.IsForbidden(err) {
		err = cmp.Or(in.Require(ctx), err)
	}
	return s, err
}

func isChanged(i cluster.Instance) bool { return i.Patched() || i.Applied(manifest.Plugin) }

func permissions(c *cluster.Client) []cluster.Permission {
	return append(cluster.PolicyPermissions(), c.Permission("create", "pods"), c.Permission("delete", "pods"), c.Permission("create", "pods/binding"),
		cluster.Permission{Verb: "list", Resource: "nodes"})
}

// Install installs, upgrades or rolls back, and returns the diff of the whole change. An earlier install
// goes only once every pod comes from the policy, so that no stock pod serves in between.
func Install(ctx context.Context, in *install.Installer, request install.Request, earlier Earlier) (diff string, err error) {
	in.Way = install.ByPolicy
	b := &backend{Installer: in}
	if err := b.open(ctx); err != nil {
		return "", err
	}
	var removal string
	moves := b.earlier != nil && !request.RollBack
	if moves {
		if err := b.checkMovable(request); err != nil {
			return "", err
		}
		if removal, err = b.beneathPolicy(ctx, earlier, true); err != nil {
			return "", fmt.Errorf("the earlier install could not be taken out afterwards: %w", err)
		}
	}
	err = in.Locked(ctx, request.DryRun, append(permissions(in.Cluster), install.NodePermissions...), func(ctx context.Context) (err error) {
		diff, err = in.Install(ctx, b, request)
		return err
	})
	if err != nil || !moves || request.DryRun {
		return diff + removal, err
	}
	in.Progress.Sayf("every pod comes from the policy now; taking the earlier install out")
	if _, err := b.beneathPolicy(ctx, earlier, false); err != nil {
		return "", fmt.Errorf("%w\nThe policy is in place, and the earlier install stays beneath it. Run the command again to take that out", err)
	}
	return "", nil
}

// Uninstall deletes the policies and replaces their pods, and returns the diff of the whole change.
func Uninstall(ctx context.Context, in *install.Installer, dryRun bool, earlier Earlier) (diff string, err error) {
	in.Way = install.ByPolicy
	b := &backend{Installer: in}
	if err = b.open(ctx); err == nil && b.earlier != nil {
		diff, err = b.beneathPolicy(ctx, earlier, dryRun)
	}
	if err != nil {
		return "", err
	}
	err = in.Locked(ctx, dryRun, permissions(in.Cluster), func(ctx context.Context) error {
		own, err := in.Uninstall(ctx, b, dryRun)
		diff += own
		return err
	})
	return diff, err
}

// beneathPolicy gives the other back end an Installer of its own, whose client it may narrow.
func (b *backend) beneathPolicy(ctx context.Context, earlier Earlier, dryRun bool) (string, error) {
	in := *b.Installer
	in.Way = install.BeneathPolicy
	diff, err := earlier(ctx, &in, b.earlier.K3s, dryRun)
	if err != nil && b.earlier.K3s {
		err = fmt.Errorf("%w\nTo name k3s's servers, give --policy and --ssh to `upstreamsctl k3s install`", err)
	}
	return diff, err
}

// checkMovable refuses to take out what the policy would not bring back.
func (b *backend) checkMovable(request install.Request) error {
	instance, options := b.dns.Instances[0], request.Merge(b.earlier.Saved()).Options
	switch {
	case b.earlier.Pending != nil:
		return errors.New("an install has begun and not finished; finish it or roll it back, and then give --policy")
	case len(options.Overlays) > 0 && b.dns.PolicyRecord == nil:
		return errors.New("the install has an --overlay, which the policy cannot carry. Make its changes where CoreDNS comes from, and add `--overlay none`")
	case instance.ImageLabel() != "" && manifest.IsLocalImage(options.Image) && options.Image == cluster.ImageOf(instance.Live.NewPod()):
		return errors.New("the image comes from an archive, and a new node would lack it; name one in a registry with --image")
	}
	return nil
}
