package install

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/stored"
)

// checkShadows stops a first install in which another forward would take the queries of upstreams.
// An upgrade makes that no worse, and only says so.
func (in *Installer) checkShadows(p Proposal, spec stored.Spec) error {
	if len(p.DNS.Instances) == 0 {
		return nil
	}
	result, err := p.Render(spec)
	if err != nil {
		return err
	}
	wanted, err := manifest.Find(result.Stream)
	var problems []string
	for _, instance := range p.DNS.Instances {
		i := slices.IndexFunc(wanted, func(c manifest.CoreDNS) bool { return c.Workload.Ref().Matches(instance.Workload.Ref()) })
		if i < 0 {
			continue
		}
		instance.Corefile = wanted[i].Corefile // only the live one comes with the files that it imports
		for _, shadow := range instance.Shadows(true) {
			problems = appendMissing(problems, []string{fmt.Sprintf("ConfigMap %s: %s", shadow.ConfigMap, shadow)}, nil)
		}
	}
	if err != nil || p.Installed || len(problems) == 0 {
		in.Progress.Note(problems...)
		return err
	}
	return errors.New(strings.Join(problems, "\n") + "\nNothing was changed. Remove that forward or give it a zone, and run the command again")
}
