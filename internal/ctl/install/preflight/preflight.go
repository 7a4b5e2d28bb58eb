// Package preflight decides whether an install may begin, and after each step whether it may stay.
package preflight

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/verify"
)

// requestsAtOnce bounds the requests to pods or kubelets that are in flight together.
const requestsAtOnce = 16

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

func (c *checker) Before(ctx context.Context, p install.Proposal) (spec install.Spec, err error) {
	spec, c.installed = p.Spec, p.Installed
	if err := spec.Options.Validate(); err != nil {
		return spec, err
	}
	var names []name
	if c.Cluster != nil {
		if c.nodes, err = c.Cluster.Nodes(ctx, cluster.Query{Labels: corev1.LabelOSStable + "!=windows"}); err != nil {
			return spec, err
		}
		// The names go first: the metrics of a CoreDNS show only the resolvers that it has asked.
		if names, err = c.askBefore(ctx, p); err != nil {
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

// noteNames shows how the names resolve now, and changes the spec by what that tells.
func (c *checker) noteNames(p install.Proposal, spec install.Spec, names []name) install.Spec {
	if len(names) > 0 {
		c.Progress.Table(c.baseline.table(names))
	}
	for _, text := range c.baseline.required {
		if !c.baseline.anywhere(text) {
			c.Progress.Note(text + " does not resolve now. Unless it does afterwards, the steps will be rolled back")
		}
	}
	// Running a finished install again changes nothing, not even its record.
	isNew := !p.Installed || spec.Options.Image != p.DNS.Instances[0].Image()
	if isNew && (len(c.baseline.answers) > 0 || len(names) == 0) || p.Request.Names != nil || p.Request.SkipNames != nil {
		spec.VerifyNames = c.baseline.toSave(names)
	}
	return spec
}

func (c *checker) After(ctx context.Context, last bool, spec install.Spec) error {
	var (
		answers []answer
		found   findings
	)
	err := c.AwaitChecks(ctx, func(ctx context.Context) (err error) {
		if answers, err = c.askAfter(ctx); err != nil {
			return err
		}
		found = c.baseline.compare(answers, spec.Options.FailoverNXDOMAIN)
		switch {
		case !last && c.installed:
			return nil
		case !last: // an overlay on the Corefile may yet bring a name that did not resolve before
			return errors.Join(found.lost...)
		}
		report, err := verify.Run(ctx, c.Cluster)
		return errors.Join(slices.Concat(found.lost, found.missing, []error{err, report.Err(verify.All...)})...)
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
		if table := tableInUse(answers); table != nil {
			c.Progress.Table(table)
		}
	}
	return nil
}
