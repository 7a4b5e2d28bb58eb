package pin

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/policy"
)

// steps spells a plan as its actions, with how many pods each restarts.
func steps(plan Plan, err error) string {
	var all []string
	for _, item := range plan.Items {
		all = append(all, fmt.Sprintf("%s %s %d", item.Action, item.Name, len(item.restart)))
	}
	return fmt.Sprint(strings.ReplaceAll(strings.Join(all, ", "), "coredns-upstreams.pins 0", "policy"), "; ", err)
}

// pinnedByPolicy has carried out the plan of --pin-all, for an operator's workload.
func pinnedByPolicy(t *testing.T) *Inventory {
	inv := site(t, "labels: {app.kubernetes.io/managed-by: operator}", "hostNetwork: true").run("a", three).run("b", "")
	inv.DNS.RecordName = "ours"
	plan, err := inv.PlanPins(Options{UnderPolicy: true})
	if got := steps(plan, err); got != "pin policy, pin x 1; <nil>" {
		t.Fatal(got)
	}
	inv.DNS.Policies.Set, inv.Warnings, inv.Pods[0].Spec = policy.Set{*plan.Items[0].policy}, nil, *manifest.Following(&inv.Pods[0].Spec)
	return inv
}

func TestThePolicyForPins(t *testing.T) {
	pin, unpin := (*Inventory).PlanPins, (*Inventory).PlanUnpins
	for name, c := range map[string]struct {
		change  func(*Inventory)
		plan    func(*Inventory, Options) (Plan, error)
		options Options
		want    string
	}{
		"again":               {nil, pin, Options{}, "keep policy"},
		"unpin":               {nil, unpin, Options{}, "unpin policy, unpin x 1"},
		"uninstall":           {nil, unpin, Options{Install: "ours"}, "unpin policy, unpin x 1"},
		"another's uninstall": {func(inv *Inventory) { inv.DNS.RecordName = "other" }, unpin, Options{Install: "other"}, ""},
		"one namespace":       {nil, unpin, Options{Namespace: "apps"}, ""},
		"an unpin goes on":    {func(inv *Inventory) { inv.DNS.Policies.Set = nil }, unpin, Options{}, "unpin x 1"},
		"a lost binding": {func(inv *Inventory) { inv.DNS.Policies.Set, inv.DNS.Policies.Unbound = nil, inv.DNS.Policies.Set },
			pin, Options{}, "pin policy"},
		"skipped since": {func(inv *Inventory) {
			inv.Everywhere[0].Annotations = map[string]string{manifest.SkipAnnotation: "true"}
		},
			pin, Options{}, "pin policy, unpin x 1"},
		"OnDelete": {func(inv *Inventory) {
			inv.Everywhere[0].Object.(*appsv1.DaemonSet).Spec.UpdateStrategy.Type = appsv1.OnDeleteDaemonSetStrategyType
		}, unpin, Options{}, "unpin policy, leave x 0"},
		"a bare pod warns": {func(inv *Inventory) {
			inv.Warnings = site(t, "", "").run("b", three).Warnings
			inv.Pods[1].Name, inv.Pods[1].OwnerReferences = "bare", nil
		}, pin, Options{}, "keep policy, leave bare 0"},
		"an unfit node": {func(inv *Inventory) {
			inv.replica("b", three, "").Replicas[0].Files[1].Nameservers = []string{"10.0.0.2"}
		},
			pin, Options{}, "unpin policy, unpin x 1"},
	} {
		inv := pinnedByPolicy(t)
		if c.change != nil {
			c.change(inv)
		}
		if got := steps(c.plan(inv, c.options)); got != c.want+"; <nil>" {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestAnUnfitNodeKeepsThePolicyOut(t *testing.T) {
	inv := site(t, "", "hostNetwork: true, nodeName: a").run("a", three)
	inv.KubeletFiles["b"] = "/unseen"
	if got := steps(inv.PlanPins(Options{UnderPolicy: true})); got != "pin x 0; <nil>" {
		t.Error(got)
	}
	inv = pinnedByPolicy(t).replica("b", three, "")
	inv.Replicas[0].Files[1].Nameservers = []string{"10.0.0.2"}
	wantFinding(t, inv, "of b has other resolvers")
}

func TestALostBindingIsAFinding(t *testing.T) {
	inv := pinnedByPolicy(t)
	inv.DNS.Policies.Set, inv.DNS.Policies.Unbound = nil, inv.DNS.Policies.Set
	wantFinding(t, inv, "Its binding is gone")
}
