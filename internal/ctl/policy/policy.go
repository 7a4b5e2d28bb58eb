// Package policy writes MutatingAdmissionPolicies, which change pods as they are created and so leave
// their workloads to their owners. It needs no cluster.
package policy

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	admission "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/yamltext"
)

const (
	// Selector picks our policies and their bindings.
	Selector = nameLabel + "=" + product
	// TrialLabel is on an object that only the Trial of a policy matches.
	TrialLabel = "coredns-upstreams/trial"
	// InstallAnnotation names the install that has made a policy. One that patch has printed lacks it.
	InstallAnnotation = "coredns-upstreams/install"

	product   = "coredns-upstreams"
	nameLabel = "app.kubernetes.io/name"
	roleLabel = "app.kubernetes.io/component"
	format    = "1"
)

// Version is a version of the API group admissionregistration.k8s.io. The policies are the same in both.
type Version string

// Versions has the stable one, of Kubernetes 1.36, first.
var Versions = []Version{"v1", "v1beta1"}

// Role is what a policy is for.
type Role string

// The roles.
const (
	Pods  Role = "pods"
	Surge Role = "surge"
	Trial Role = "trial"
)

// Policy stands for a MutatingAdmissionPolicy, and for its binding of the same name.
type Policy struct {
	Name        string                                `json:"name"`
	Labels      map[string]string                     `json:"labels"`
	Annotations map[string]string                     `json:"annotations"`
	Spec        admission.MutatingAdmissionPolicySpec `json:"spec"`
}

// Role is what the policy is for.
func (p Policy) Role() Role { return Role(p.Labels[roleLabel]) }

// Equal reports whether putting one in the other's place would change nothing.
func (p Policy) Equal(other Policy) bool { return checksum(p) == checksum(other) }

// nameFor is that of a workload's policy.
func nameFor(role Role, namespace, workload string) string {
	return strings.Join([]string{product, string(role), namespace, workload}, ".")
}

// newPolicy spells out the API server's defaults, so that a stored policy equals a new one.
// A policy that fails is ignored: a stock pod is better than none.
func newPolicy(name string, role Role, rule admission.NamedRuleWithOperations, namespaces, objects metav1.LabelSelector) Policy {
	rule.APIVersions, rule.Scope = []string{"v1"}, new(admission.AllScopes)
	objects.MatchExpressions = append(slices.Clone(objects.MatchExpressions), metav1.LabelSelectorRequirement{Key: TrialLabel, Operator: metav1.LabelSelectorOpDoesNotExist})
	return Policy{
		Name:        name,
		Labels:      map[string]string{nameLabel: product, roleLabel: string(role)},
		Annotations: map[string]string{manifest.FormatAnnotation: format},
		Spec: admission.MutatingAdmissionPolicySpec{
			FailurePolicy: new(admission.Ignore), ReinvocationPolicy: admission.NeverReinvocationPolicy,
			MatchConstraints: &admission.MatchResources{
				ResourceRules:     []admission.NamedRuleWithOperations{rule},
				NamespaceSelector: &namespaces, ObjectSelector: &objects, MatchPolicy: new(admission.Equivalent),
			},
		},
	}
}

// require adds a condition, without which the policy leaves an object alone.
func (p *Policy) require(name string, condition code) {
	p.Spec.MatchConditions = append(p.Spec.MatchConditions, admission.MatchCondition{Name: name, Expression: string(condition)})
}

func newRule(group, resource string, operations ...admission.OperationType) (rule admission.NamedRuleWithOperations) {
	rule.APIGroups, rule.Resources, rule.Operations = []string{group}, []string{resource}, operations
	return rule
}

// Trial is a copy that matches what has TrialLabel, and nothing else. Ignoring failures is no safety
// net: a mutation with an invalid result keeps every pod that it matches from being created.
func (p Policy) Trial() Policy {
	p.Name, p.Spec = p.Name+"."+string(Trial), *p.Spec.DeepCopy()
	p.Labels = map[string]string{nameLabel: product, roleLabel: string(Trial)}
	requirements := p.Spec.MatchConstraints.ObjectSelector.MatchExpressions
	requirements[len(requirements)-1].Operator = metav1.LabelSelectorOpExists
	return p
}

// Objects gives the policy and its binding.
func (p Policy) Objects(version Version) (policy, binding map[string]any) {
	object := func(kind string, annotations map[string]string, spec any) map[string]any {
		metadata := metav1.ObjectMeta{Name: p.Name, Labels: p.Labels, Annotations: annotations}
		return map[string]any{"apiVersion": admission.GroupName + "/" + string(version), "kind": kind, "metadata": fieldsOf(&metadata), "spec": fieldsOf(spec)}
	}
	return object("MutatingAdmissionPolicy", p.Annotations, &p.Spec),
		object("MutatingAdmissionPolicyBinding", nil, &admission.MutatingAdmissionPolicyBindingSpec{PolicyName: p.Name})
}

// Set is some policies.
type Set []Policy

// For finds a workload's policy, or is nil.
func (s Set) For(role Role, namespace, workload string) *Policy {
	if i := slices.IndexFunc(s, func(p Policy) bool { return p.Name == nameFor(role, namespace, workload) }); i >= 0 {
		return &s[i]
	}
	return nil
}

// Where lists those for which something holds.
func (s Set) Where(holds func(Policy) bool) Set {
	return slices.DeleteFunc(slices.Clone(s), func(p Policy) bool { return !holds(p) })
}

// YAML spells the policies and their bindings as one file, by name.
func (s Set) YAML(version Version) string {
	var documents []string
	for _, p := range slices.SortedFunc(slices.Values(s), func(a, b Policy) int { return strings.Compare(a.Name, b.Name) }) {
		policy, binding := p.Objects(version)
		documents = append(documents, yamltext.Render(policy), yamltext.Render(binding))
	}
	return strings.Join(documents, "---\n")
}

func fieldsOf(typed any) map[string]any {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err != nil {
		panic(err) // Kubernetes's types are all JSON
	}
	return fields
}

func checksum(value any) string {
	text, _ := json.Marshal(value) // of Kubernetes's types
	return fmt.Sprintf("%.8x", sha256.Sum256(text))
}
