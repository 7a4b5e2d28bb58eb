package check

import (
	"fmt"
	"slices"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/ctl/check/cause"
)

func checkNames(s facts) (findings []Finding) {
	failing := func(name, problem, fix string) {
		if !slices.ContainsFunc(findings, func(f Finding) bool { return f.Object == name }) {
			findings = append(findings, Finding{
				Object: name, Problem: problem, Cost: "Pods cannot resolve this name.",
				Fixes: []Fix{{fix + " To see each resolver's answer", s.Target.Upstreamsctl("lookup", name)}},
			})
		}
	}
	for _, a := range s.Given {
		if a.Replica.Pod != s.Given[0].Replica.Pod { // every replica has each name
			break
		}
		// A name may exist without an address, as a zone's own does.
		switch verdict := cause.Diagnose(cause.Observe(s.Snapshot, a.Name, dns.TypeA, nil, Installer(s.Snapshot))); {
		case verdict.Resolves, verdict.Cause == cause.NoSuchType, verdict.Cause == cause.ReplicaNotAsked:
		case verdict.Cause == cause.ReplicasDiffer && s.found(Differing):
		default:
			failing(a.Name, verdict.Sentence, verdict.Fix)
		}
	}
	for _, a := range s.Expected {
		if pod := a.Replica.Pod; a.Err == nil && a.Failure() != "" {
			failing(a.Name, fmt.Sprintf("It must resolve, but pod %s on %s gives no address (%s).", pod.Name, pod.Spec.NodeName, a.Failure()),
				"If it is gone for good, install again, and add it to your --skip-name flags.")
		}
	}
	return findings
}
