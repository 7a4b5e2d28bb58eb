package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	admission "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"example.com/coredns-upstreams/internal/ctl/policy"
)

const (
	policies = "mutatingadmissionpolicies." + admission.GroupName
	bindings = "mutatingadmissionpolicybindings." + admission.GroupName
	// policyPatience is for an API server to take up a changed policy, which it usually does within a second.
	policyPatience = 30 * time.Second
)

// PolicyPermissions are what it takes to put and delete policies.
func PolicyPermissions() (needed []Permission) {
	for _, verb := range []string{"list", "create", "patch", "delete"} {
		needed = append(needed, Permission{Verb: verb, Resource: policies}, Permission{Verb: verb, Resource: bindings})
	}
	return needed
}

// policyVersion is empty where the API server has no MutatingAdmissionPolicy.
func (c *Client) policyVersion(ctx context.Context) (policy.Version, error) {
	for _, version := range policy.Versions {
		var served metav1.APIResourceList
		err := c.api.Discovery().RESTClient().Get().AbsPath("/apis", admission.GroupName, string(version)).Do(ctx).Into(&served)
		if err = ignoreNotFound(err); err != nil {
			return "", c.explain(err, Permission{Verb: "get", Resource: "/apis"})
		}
		if slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Kind == "MutatingAdmissionPolicy" }) {
			return version, nil
		}
	}
	return "", nil
}

// Policies are ours, in the whole cluster.
type Policies struct {
	// Version is empty where the API server has none.
	Version policy.Version
	// Set has those that are bound, and so in force. Unbound has the others.
	policy.Set
	Unbound policy.Set
	// Forbidden is set, and the sets are empty, for a user who may not list them.
	Forbidden error
}

// Policies lists ours.
func (c *Client) Policies(ctx context.Context) (found Policies, err error) {
	if found.Version, err = c.policyVersion(ctx); found.Version == "" {
		return found, err
	}
	var all admission.MutatingAdmissionPolicyList
	var bound admission.MutatingAdmissionPolicyBindingList
	for resource, list := range map[string]any{policies: &all, bindings: &bound} {
		r := policyRequest("list", resource, found.Version, "")
		r.labels = policy.Selector
		if err := c.send(ctx, r, list); apierrors.IsForbidden(err) {
			return Policies{Version: found.Version, Forbidden: err}, nil
		} else if err != nil {
			return found, err
		}
	}
	for _, item := range all.Items {
		p := policy.Policy{Name: item.Name, Labels: item.Labels, Annotations: item.Annotations, Spec: item.Spec}
		if slices.ContainsFunc(bound.Items, func(b admission.MutatingAdmissionPolicyBinding) bool { return b.Spec.PolicyName == p.Name }) {
			found.Set = append(found.Set, p)
		} else {
			found.Unbound = append(found.Unbound, p)
		}
	}
	return found, nil
}

// PutPolicy creates or replaces a policy, and then its binding.
func (c *Client) PutPolicy(ctx context.Context, version policy.Version, p policy.Policy) error {
	put := func(resource string, object map[string]any) error {
		r := policyRequest("patch", resource, version, p.Name)
		r.body, r.serverSide = object, true
		return c.send(ctx, r, nil)
	}
	object, binding := p.Objects(version)
	if err := put(policies, object); err != nil {
		return err
	}
	return put(bindings, binding)
}

// DeletePolicy deletes a policy and its binding, if they are there.
func (c *Client) DeletePolicy(ctx context.Context, version policy.Version, name string) error {
	for _, resource := range []string{bindings, policies} {
		if err := c.send(ctx, policyRequest("delete", resource, version, name), nil); ignoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

func policyRequest(verb, resource string, version policy.Version, name string) request {
	return request{Permission: Permission{Verb: verb, Resource: resource}, version: string(version), name: name}
}

// TryPolicy runs a trial while the policy's Trial is in place.
func (c *Client) TryPolicy(ctx context.Context, version policy.Version, p policy.Policy, trial func() error) error {
	err := c.PutPolicy(ctx, version, p.Trial())
	if err == nil {
		err = trial()
	}
	return errors.Join(err, c.DeletePolicy(context.WithoutCancel(ctx), version, p.Trial().Name))
}

// AwaitPolicy repeats a dry run until it shows that the API server has taken up a change of policies.
func AwaitPolicy(ctx context.Context, dryRun func(context.Context) error) (failure error) {
	err := wait.PollUntilContextTimeout(ctx, time.Second/4, policyPatience, true, func(context.Context) (bool, error) {
		failure = dryRun(ctx)
		return failure == nil, nil
	})
	if err != nil {
		return fmt.Errorf("the API server does not apply the policy as it should: %w", errors.Join(failure, ctx.Err()))
	}
	return nil
}

// AwaitMark waits until a pod would be created with the mark of a policy, or with none if that is empty.
func (c *Client) AwaitMark(ctx context.Context, pod *corev1.Pod, mark string) error {
	return AwaitPolicy(ctx, func(ctx context.Context) error {
		admitted, err := c.CreatePod(ctx, pod, true)
		if err == nil && admitted.Annotations[policy.MarkAnnotation] != mark {
			err = errors.Join(fmt.Errorf("in a dry run, a pod gets %s=%q instead of %q", policy.MarkAnnotation, admitted.Annotations[policy.MarkAnnotation], mark),
				policy.CheckMergeable(&pod.Spec))
		}
		return err
	})
}

// Admitted gives the instances with their policies, and with the templates that these make of theirs.
func (d DNS) Admitted(policies Policies) (_ DNS, err error) {
	d.Instances, d.Policies = slices.Clone(d.Instances), policies
	for i := range d.Instances {
		instance := &d.Instances[i]
		instance.Policy = policies.For(policy.Pods, instance.Live.Namespace, instance.Live.Name)
		container := instance.Template.Spec.Containers[instance.Container].Name
		if instance.Template, err = instance.Policy.Admit(instance.Template); err != nil {
			return d, err
		}
		instance.Container = slices.IndexFunc(instance.Template.Spec.Containers, func(c corev1.Container) bool { return c.Name == container })
	}
	return d, nil
}

// OfPolicy gives a client whose record is that of an install through the policy.
func (c *Client) OfPolicy() *Client {
	other := *c
	other.RecordName += policyRecordSuffix
	return &other
}
