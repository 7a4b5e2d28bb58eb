// Package evaluator runs our policies on the API server's own code, of a Kubernetes that has them as v1.
package evaluator

import (
	"errors"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/policy/mutating/patch"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/matchconditions"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"example.com/coredns-upstreams/internal/ctl/policy"
)

var typeConverter = applyconfigurations.NewTypeConverter(scheme.Scheme)

type object interface {
	runtime.Object
	metav1.Object
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// admit reads the policies from their text, strictly, and lets those that match change a new object.
// A mutation that fails, which the API server would ignore, fails the test.
func admit[T object](t *testing.T, policies policy.Set, resource string, in T) T {
	t.Helper()
	for document := range strings.SplitSeq(policies.YAML("v1"), "\n---\n") {
		if strings.Contains(document, "\nkind: MutatingAdmissionPolicyBinding\n") {
			must(t, yaml.UnmarshalStrict([]byte(document), new(admissionv1.MutatingAdmissionPolicyBinding)))
			continue
		}
		var p admissionv1.MutatingAdmissionPolicy
		must(t, yaml.UnmarshalStrict([]byte(document), &p))
		match := p.Spec.MatchConstraints
		objects, errObjects := metav1.LabelSelectorAsSelector(match.ObjectSelector)
		namespaces, errNamespaces := metav1.LabelSelectorAsSelector(match.NamespaceSelector)
		must(t, errObjects, errNamespaces)
		if match.ResourceRules[0].Resources[0] == resource && objects.Matches(labels.Set(in.GetLabels())) &&
			namespaces.Matches(labels.Set{"kubernetes.io/metadata.name": in.GetNamespace()}) {
			in = evaluate(t, p.Spec, resource, in.DeepCopyObject()).(T)
		}
	}
	return in
}

func evaluate(t *testing.T, spec admissionv1.MutatingAdmissionPolicySpec, resource string, in runtime.Object) runtime.Object {
	t.Helper()
	kinds, _, errKinds := scheme.Scheme.ObjectKinds(in)
	compiler, err := plugincel.NewCompositedCompiler(environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()))
	must(t, errKinds, err)
	kind, options := kinds[0], plugincel.OptionalVariableDeclarations{HasAuthorizer: true}
	attributes := func() *admission.VersionedAttributes {
		in.GetObjectKind().SetGroupVersionKind(kind)
		record := admission.NewAttributesRecord(in, nil, kind, in.(object).GetNamespace(), "", kind.GroupVersion().WithResource(resource), "", admission.Create, nil, false, nil)
		return &admission.VersionedAttributes{Attributes: record, VersionedKind: kind, VersionedObject: admission.NewLazyObject(in)}
	}
	var conditions []plugincel.ExpressionAccessor
	for _, condition := range spec.MatchConditions {
		conditions = append(conditions, new(matchconditions.MatchCondition(condition)))
	}
	matcher := matchconditions.NewMatcher(compiler.CompileCondition(conditions, options, environment.NewExpressions), new(admissionv1.Fail), "policy", "validate", "")
	result := matcher.Match(t.Context(), attributes(), nil, nil)
	if must(t, result.Error); !result.Matches {
		return in
	}
	for _, variable := range spec.Variables {
		if compiled := compiler.CompileAndStoreVariable(&validating.Variable{Name: variable.Name, Expression: variable.Expression}, options, environment.NewExpressions); compiled.Error != nil {
			t.Fatal(compiled.Error)
		}
	}
	options.HasPatchTypes = true
	for _, mutation := range spec.Mutations {
		var patcher patch.Patcher
		if mutation.JSONPatch != nil {
			patcher = patch.NewJSONPatcher(compiler.CompileMutatingEvaluator(&patch.JSONPatchCondition{Expression: mutation.JSONPatch.Expression}, options, environment.NewExpressions))
		} else {
			patcher = patch.NewApplyConfigurationPatcher(compiler.CompileMutatingEvaluator(
				&patch.ApplyConfigurationCondition{Expression: mutation.ApplyConfiguration.Expression}, options, environment.NewExpressions))
		}
		patched, err := patcher.Patch(compiler.CreateContext(t.Context()), patch.Request{
			MatchedResource: kind.GroupVersion().WithResource(resource), VersionedAttributes: attributes(),
			ObjectInterfaces: admission.NewObjectInterfacesFromScheme(scheme.Scheme), TypeConverter: typeConverter,
		}, celconfig.RuntimeCELCostBudget)
		must(t, err)
		in, err = scheme.Scheme.ConvertToVersion(patched, kind.GroupVersion())
		must(t, err)
	}
	in.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	return in
}
