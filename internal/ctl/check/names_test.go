package check

import (
	"errors"
	"strings"
	"testing"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

func TestANameThatFailsIsAFinding(t *testing.T) {
	s := healthy(t)
	says := func(name string, reply api.Answer) snapshot.Answer {
		a := snapshot.Answer{Replica: s.Replicas[0], Name: name}
		a.Reply, a.Resolvers = api.Route{Answer: reply, Plugin: api.UpstreamsPlugin}, []api.ResolverAnswer{{Answer: reply}}
		return a
	}
	s.Given = []snapshot.Answer{says("www.example", answer("203.0.113.1")), says("corp.example", api.Answer{Outcome: api.NoData}), says("db.corp.example", answer("NXDOMAIN"))}
	s.Expected = []snapshot.Answer{says("db.corp.example", answer("NXDOMAIN")), says("saved.example", answer("REFUSED")), {Replica: s.Replicas[0], Err: errors.New("forbidden")}}
	wantReport(t, s, "failing-name db.corp.example: No resolver knows db.corp.example. $ upstreamsctl lookup db.corp.example", "saved.example: It must resolve, but pod coredns-1 on a gives no address (REFUSED).")
	wantNotes(t, s, "could be asked for names: forbidden")
	if got := StartOf(s, Any(s).Findings).Description; !strings.HasPrefix(got, "No resolver knows db.corp.example. Check") {
		t.Errorf("the first line does not say what it is about: %q", got)
	}
}
