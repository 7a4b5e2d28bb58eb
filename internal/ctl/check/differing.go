package check

import (
	"fmt"
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/ctl/check/cause"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

// knowledge ranks answers. Public addresses that differ are no difference: large sites vary them.
type knowledge int

const (
	noAnswer knowledge = iota
	denied
	public
	private
)

func knowledgeOf(answer api.Answer) knowledge {
	switch {
	case answer.Outcome == api.Resolved && answer.Private():
		return private
	case answer.Outcome == api.Resolved || answer.Outcome == api.NoData:
		return public
	case answer.Outcome == api.NoReply:
		return noAnswer
	default:
		return denied
	}
}

func checkDiffering(s facts) (findings []Finding) {
	byKnowledge := func(a, b snapshot.Answer) int {
		return int(knowledgeOf(a.Fresh().Answer) - knowledgeOf(b.Fresh().Answer))
	}
	seen := map[[2]string]bool{}
	for _, first := range s.Compared {
		instance := first.Replica.Instance
		key := [2]string{instance.Live.String(), first.Name}
		answers := slices.DeleteFunc(slices.Clone(s.Compared), func(a snapshot.Answer) bool {
			return [2]string{a.Replica.Instance.Live.String(), a.Name} != key || a.Err != nil || knowledgeOf(a.Fresh().Answer) == noAnswer
		})
		if seen[key] || len(answers) < 2 {
			continue
		}
		seen[key] = true
		best, worst := slices.MaxFunc(answers, byKnowledge), slices.MinFunc(answers, byKnowledge)
		if byKnowledge(best, worst) == 0 {
			continue
		}
		describe := func(a snapshot.Answer) string {
			return fmt.Sprintf("the one on %s uses %s and answers %s", a.Replica.Pod.Spec.NodeName, a.Replica.Active(), cause.Summary(a.Fresh().Answer))
		}
		findings = append(findings, Finding{
			Object:  key[0],
			Problem: fmt.Sprintf("Its replicas differ on %s: %s; %s.", first.Name, describe(best), describe(worst)),
			Cost:    "That name, and others like it, work or fail by which replica a pod happens to reach.",
			Fixes: append(s.stubZone(best), Fix{
				fmt.Sprintf("Give %s resolvers that know the same names; this shows what each one says", worst.Replica.Pod.Spec.NodeName),
				s.Target.Upstreamsctl("lookup", first.Name),
			}),
		})
	}
	return findings
}

// stubZone sends only one name's zone to the resolvers that know it. Putting them first on the other nodes
// would cost the names that only those nodes' own resolvers know.
func (s facts) stubZone(known snapshot.Answer) []Fix {
	var servers []string
	for _, r := range known.Resolvers {
		if r.State == api.Active && !api.IsAgentSocket(r.Source) && knowledgeOf(r.Answer) == knowledgeOf(known.Fresh().Answer) {
			servers = append(servers, r.Address)
		}
	}
	if len(servers) == 0 {
		return nil
	}
	instance := known.Replica.Instance
	port := listeningPort(instance.Template.Spec.Containers[instance.Container].Ports)
	block := fmt.Sprintf("%s:%d {\n    errors\n    cache 30\n    forward . %s\n}\n", known.Name, port, strings.Join(servers, " "))
	description := fmt.Sprintf("If every node can reach %s, send %s and the names below it there; CoreDNS loads that within two minutes", strings.Join(servers, " "), known.Name)
	return []Fix{s.addServerBlock(instance, description, known.Name, block)}
}

// unsettledDifferences names the workloads whose replicas differ in their resolvers, but in no answer so far.
func (s facts) unsettledDifferences() (notes []string) {
	if s.found(Differing) {
		return nil
	}
	for _, group := range s.DifferingReplicas() {
		notes = append(notes, fmt.Sprintf("the replicas of %s have different resolvers (%s on %s, %s on %s); to compare them on a private name: %s",
			group[0].Instance.Live, group[0].Active(), group[0].Pod.Spec.NodeName, group[1].Active(), group[1].Pod.Spec.NodeName,
			s.Target.Upstreamsctl("doctor", "--name", "NAME")))
	}
	return notes
}
