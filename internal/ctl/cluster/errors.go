package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Permission is one thing that RBAC must allow.
type Permission struct {
	Verb      string
	Resource  string // as kubectl spells it: pods, pods/proxy, deployments.apps
	Namespace string // empty for the whole cluster
}

func (p Permission) String() string {
	if p.Namespace == "" {
		return p.Verb + " " + p.Resource
	}
	return p.Verb + " " + p.Resource + " in " + p.Namespace
}

// relaysTo is what the API server passes such a request on to, if anything.
func (p Permission) relaysTo() string {
	return map[string]string{"pods/proxy": "pod", "pods/portforward": "pod", "nodes/proxy": "node"}[p.Resource]
}

// Permission is the permission to do verb to resource in CoreDNS's namespace.
func (c *Client) Permission(verb, resource string) Permission {
	return Permission{Verb: verb, Resource: resource, Namespace: c.Namespace}
}

func (c *Client) permissionOn(verb string, kind Kind) Permission {
	if kind == KindNode {
		return Permission{Verb: verb, Resource: resourceOf(kind.qualified())}
	}
	return c.Permission(verb, resourceOf(kind.qualified()))
}

// Require fails with one line that names every one of the permissions that the user lacks.
func (c *Client) Require(ctx context.Context, permissions ...Permission) error {
	var missing []string
	for _, permission := range permissions {
		resource, subresource, _ := strings.Cut(permission.Resource, "/")
		resource, group, _ := strings.Cut(resource, ".")
		review := &authorizationv1.SelfSubjectAccessReview{}
		review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
			Verb: permission.Verb, Group: group, Resource: resource, Subresource: subresource, Namespace: permission.Namespace,
		}
		review, err := c.api.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		if err != nil {
			return c.explain(err, Permission{Verb: "create", Resource: "selfsubjectaccessreviews.authorization.k8s.io"})
		}
		if !review.Status.Allowed {
			missing = append(missing, permission.String())
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("missing permission to %s", strings.Join(missing, ", "))
	}
	return nil
}

// plainError is a cause in other words. apierrors.IsNotFound and its kin still see the cause.
type plainError struct {
	text  string
	cause error
}

func (e plainError) Error() string { return e.text }

func (e plainError) Unwrap() error { return e.cause }

// explain words the failure of a request that needed the permission. It passes nil through.
func (c *Client) explain(err error, needed Permission) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	text := fmt.Sprintf("cannot %s: %v", needed, err)
	transport, isTransport := errors.AsType[*url.Error](err)
	switch {
	case apierrors.IsUnauthorized(err):
		text = fmt.Sprintf("the cluster at %s does not accept the kubeconfig's credentials", c.config.Host)
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), " cannot "+needed.Verb+" "):
		// Admission also answers Forbidden, and its own words are the better ones.
		text = fmt.Sprintf("missing permission to %s", needed)
	case errors.Is(err, context.DeadlineExceeded) && needed.relaysTo() != "":
		text = fmt.Sprintf("the %s does not answer the API server", needed.relaysTo())
	case errors.Is(err, context.DeadlineExceeded):
		text = fmt.Sprintf("cannot reach the cluster at %s: no answer to %s", c.config.Host, needed)
	case isTransport:
		text = fmt.Sprintf("cannot reach the cluster at %s: %v", c.config.Host, transport.Err)
	case needed.relaysTo() != "" && !apierrors.IsForbidden(err):
		text = fmt.Sprintf("the API server cannot connect to the %s: %v", needed.relaysTo(), err)
	}
	return plainError{oneLine(text), err}
}

// oneLine also drops the escaped line breaks of a reply that the API server or kubelet has quoted.
func oneLine(text string) string {
	return strings.Join(strings.Fields(strings.ReplaceAll(text, `\n`, " ")), " ")
}
