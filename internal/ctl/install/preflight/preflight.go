// Package preflight decides whether an install may begin, and after each step whether it may stay.
package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/ctl/stored"
	"example.com/coredns-upstreams/internal/resolvers/resolvconf"
)

// checker remembers what Before has found, for After to compare with.
type checker struct {
	*install.Installer
	// installed means that this is an upgrade, whose settings may take effect only in the last step.
	installed bool
	nodes     []corev1.Node
	observed  observed
	baseline  baseline
}

// New gives the checks for one command.
func New(in *install.Installer) install.Checks { return &checker{Installer: in} }

func (c *checker) Before(ctx context.Context, p install.Proposal) (spec stored.Spec, err error) {
	spec, c.installed = p.Spec, p.Installed
	if err := spec.Options.Validate(); err != nil {
		return spec, err
	}
	var names []name
	if c.Cluster != nil {
		if names, err = c.takeBaseline(ctx, p); err != nil {
			return spec, err
		}
	}
	if c.observed, err = c.observe(ctx, p); err != nil {
		return spec, err
	}
	if spec.Options, err = c.observed.addKubeletFiles(spec.Options); err != nil {
		return spec, err
	}
	for _, file := range spec.Options.KubeletFiles[len(p.Spec.Options.KubeletFiles):] {
		c.Progress.Sayf("kubelet reads %s, so that file ranks before %s", file, etcFile)
	}
	if p.Request.Options.Resolvers.Given() && len(spec.Options.Resolvers.Nameservers) > resolvconf.LibcLimit { // a file, of which not all fit
		spec.Options.Resolvers.Nameservers = c.observed.reachableFirst(spec.Options.Resolvers.Nameservers)
	}
	if spec.Options, err = c.observed.choosePin(spec.Options); err != nil {
		return spec, err
	}
	c.Progress.Table(c.observed.table(spec.Options))
	if c.Cluster == nil {
		return spec, nil
	}
	spec = c.noteNames(p, spec, names)
	return spec, c.checkAdmission(ctx, p, spec)
}

// takeBaseline goes on where CoreDNS cannot be asked: that may be why the user installs.
func (c *checker) takeBaseline(ctx context.Context, p install.Proposal) ([]name, error) {
	s, err := snapshot.Read(ctx, c.Cluster, snapshot.Pods)
	if err != nil {
		return nil, err
	}
	if c.nodes, err = c.Cluster.Nodes(ctx, cluster.Query{Labels: corev1.LabelOSStable + "!=windows"}); err != nil {
		return nil, err
	}
	services, err := c.Cluster.Services(ctx, cluster.Query{})
	if err != nil {
		c.Progress.Note("the names of ExternalName Services are not checked: " + err.Error())
	}
	names := namesFor(p, services, c.nodes)
	for _, route := range s.Bypasses(".") {
		note := fmt.Sprintf("NodeLocal DNSCache sends outside names to %s, past CoreDNS, so the install alone changes nothing for them", strings.Join(route.Servers, " "))
		if route.Cache.Unfit() == nil {
			note += ". Add --node-cache to give it upstreams too. That restarts the caches: " + cluster.CacheRestartCost
		}
		if !p.Spec.Options.NodeCache {
			c.Progress.Note(note)
		}
	}
	c.baseline = newBaseline(p, names)
	if c.baseline.answers, err = c.ask(ctx, s, true); err != nil && ctx.Err() == nil {
		c.Progress.Note("a name that stops resolving may go unnoticed: " + err.Error())
	}
	return names, ctx.Err()
}

// noteNames shows how the names resolve now, and changes the spec by what that tells.
func (c *checker) noteNames(p install.Proposal, spec stored.Spec, names []name) stored.Spec {
	if len(names) > 0 {
		c.Progress.Table(c.baseline.table(names))
	}
	// Running a finished install again changes nothing, not even its record.
	isNew := !p.Installed || spec.Options.Image != p.DNS.Instances[0].Image()
	given, saved := p.Request.Names != nil || p.Request.SkipNames != nil, c.baseline.toSave(names)
	// A repair during an outage finds that nothing resolves, and must not forget what did.
	if given || isNew && (len(c.baseline.answers) > 0 || len(names) == 0) && (len(saved) > 0 || len(spec.VerifyNames) == 0) {
		spec.VerifyNames = saved
	}
	return spec
}

func (c *checker) After(ctx context.Context, last bool, spec stored.Spec) error {
	var (
		answers []answer
		found   findings
	)
	err := c.AwaitChecks(ctx, func(ctx context.Context) error {
		s, err := snapshot.Read(ctx, c.Cluster, snapshot.Everything)
		if err == nil {
			answers, err = c.ask(ctx, s, false)
		}
		if err != nil {
			return err
		}
		found = c.baseline.compare(answers, spec.Options.FailoverNXDOMAIN)
		switch {
		case !last && c.installed:
			return nil
		case !last: // an overlay on the Corefile may yet bring a name that did not resolve before
			return errors.Join(found.lost...)
		}
		return errors.Join(slices.Concat(found.lost, found.missing, []error{c.Verify(ctx, s)})...)
	})
	if err != nil {
		return err
	}
	if err := c.observed.checkLead(answers, spec.Options); err != nil && !c.observed.following {
		return err
	} else if err != nil && last { // it was so before this command
		c.Progress.Note(err.Error())
	}
	if last {
		c.Progress.Note(append(found.notes, leftovers(answers, spec)...)...)
		if rows := inUse(answers); len(rows) > 0 {
			c.Progress.Table(rows.table())
		}
	}
	return nil
}
