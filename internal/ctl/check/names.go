package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/ctl/check/cause"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

func checkNames(s facts) (findings []Finding) {
	failing := func(name, problem, fix string, others ...Fix) {
		if !slices.ContainsFunc(findings, func(f Finding) bool { return f.Object == name }) {
			findings = append(findings, Finding{
				Object: name, Problem: problem, Cost: "Pods cannot resolve this name.",
				Fixes: append([]Fix{{fix, s.Target.Upstreamsctl("lookup", name)}}, others...),
			})
		}
	}
	for _, a := range s.Given {
		if a.Replica.Pod != s.Given[0].Replica.Pod { // every replica has each name
			break
		}
		// A name may exist without an address, as a zone's own does.
		switch verdict := cause.Diagnose(cause.Observe(s.Snapshot, a.Name, dns.TypeA, nil)); {
		case verdict.Resolves, verdict.Cause == cause.NoSuchType, verdict.Cause == cause.ReplicaNotAsked:
		case verdict.Cause == cause.ReplicasDiffer && s.found(Differing):
		default:
			failing(a.Name, verdict.Sentence, strings.TrimSuffix(verdict.Fix, ".")+". To see each resolver's answer")
		}
	}
	for _, a := range s.Expected {
		if a.Err == nil && a.Failure() != "" {
			failing(a.Name, fmt.Sprintf("It must resolve, but pod %s gives no address (%s).", a.Replica.Pod.Name, a.Failure()), "See why", s.forgetName(a)...)
		}
	}
	return findings
}

// forgetName is the fix for a name that resolved at the install, and has been retired since.
func (s facts) forgetName(a snapshot.Answer) []Fix {
	saved := s.Record.Saved()
	if !slices.Contains(saved.VerifyNames, a.Name) {
		return nil
	}
	var flags []string
	for _, name := range append(slices.Clone(saved.SkipNames), a.Name) {
		flags = append(flags, "--skip-name", name)
	}
	return []Fix{s.install(a.Replica.Instance, "If the name is gone for good, stop asking for it", flags...)}
}
