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
	before   *snapshot.Snapshot
	nodes    []corev1.Node
	observed observed
	baseline baseline
}

// New gives the checks for one command.
func New(in *install.Installer) install.Checks { return &checker{Installer: in} }

func (c *checker) Before(ctx context.Context, p install.Proposal) (spec stored.Spec, err error) {
	spec = p.Spec
	if err := spec.Options.Validate(); err != nil {
		return spec, err
	}
	if c.Cluster != nil {
		if err := c.takeBaseline(ctx, p); err != nil {
			return spec, err
		}
	}
	if c.observed, err = c.observe(ctx, p); err != nil {
		return spec, err
	}
	if spec.Options, err = c.observed.addKubeletFiles(spec.Options); err != nil {
		return spec, err
	}
	for _, file := range spec.Options.KubeletFiles {
		if !slices.Contains(p.Spec.Options.KubeletFiles, file) {
			c.Progress.Sayf("kubelet reads %s, so that file ranks before %s", file, etcFile)
		}
	}
	if p.Request.Options.Resolvers.Given() && len(spec.Options.Resolvers.Nameservers) > resolvconf.LibcLimit { // a file, of which not all fit
		spec.Options.Resolvers.Nameservers = c.observed.reachableFirst(spec.Options.Resolvers.Nameservers)
	}
	if spec.Options, err = c.observed.choosePin(spec.Options); err != nil {
		return spec, err
	}
	if now := c.observed.now(spec.Options); len(now) > 0 {
		c.Progress.Sayf("CoreDNS has the resolvers %s", join(byRank(now)))
	}
	if c.Cluster == nil {
		return spec, nil
	}
	if len(c.baseline.names) > 0 {
		c.Progress.Table(c.baseline.table())
	}
	spec.VerifyNames = c.baseline.verifyNames(p)
	return spec, c.checkAdmission(ctx, p, spec)
}

// takeBaseline goes on where CoreDNS cannot be asked: that may be why the user installs.
func (c *checker) takeBaseline(ctx context.Context, p install.Proposal) error {
	s, err := snapshot.Read(ctx, c.Cluster, snapshot.Pods)
	if err != nil {
		return err
	}
	if c.nodes, err = c.Cluster.Nodes(ctx, cluster.Query{Labels: corev1.LabelOSStable + "!=windows"}); err != nil {
		return err
	}
	services, err := cluster.List[corev1.Service](ctx, c.Cluster, cluster.Query{})
	if err != nil {
		c.Progress.Note("the names of ExternalName Services are not checked: " + err.Error())
	}
	for _, route := range s.Bypasses(".") {
		note := fmt.Sprintf("NodeLocal DNSCache sends outside names to %s, past CoreDNS, so the install alone changes nothing for them", strings.Join(route.Servers, " "))
		if route.Cache.Unfit() == nil {
			note += ". Add --node-cache to give it upstreams too. That restarts the caches: " + cluster.CacheRestartCost
		}
		if !p.Spec.Options.NodeCache {
			c.Progress.Note(note)
		}
	}
	c.before, c.baseline = s, newBaseline(p, services, c.nodes)
	if c.baseline.answers, err = c.ask(ctx, s, true); err != nil && ctx.Err() == nil {
		c.Progress.Note("a name that stops resolving may go unnoticed: " + err.Error())
	}
	return ctx.Err()
}

func (c *checker) After(ctx context.Context, last bool, spec stored.Spec) error {
	var answers []answer
	err := c.AwaitChecks(ctx, func(ctx context.Context) error {
		s, err := snapshot.Read(ctx, c.Cluster, snapshot.Everything)
		if err == nil {
			answers, err = c.ask(ctx, s, false)
		}
		if err != nil {
			return err
		}
		lost, missing := c.baseline.compare(answers)
		switch {
		case !last && c.observed.installed: // an upgrade's settings may take effect only in the last step
			return nil
		case !last: // an overlay on the Corefile may yet bring a name that did not resolve before
			return lost
		}
		return errors.Join(lost, missing, c.Verify(ctx, s))
	})
	if err == nil {
		err = c.observed.checkLead(answers, spec.Options)
	}
	if err == nil && last && len(answers) > 0 {
		c.Progress.Note(leftovers(answers, spec)...)
		c.Progress.Table(inUse(about(answers, answers[0].name)))
	}
	return err
}
