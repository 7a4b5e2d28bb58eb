package cluster

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"
)

const fieldManager = "upstreamsctl"

var methods = map[string]string{"create": http.MethodPost, "patch": http.MethodPatch, "delete": http.MethodDelete}

// request is one call of the API server. Its permission also says what it does, and where.
type request struct {
	Permission
	name    string
	version string // v1 if empty
	labels  string // the selector of a list
	body    any
	manager string // fieldManager if empty
	// serverSide makes a patch a server-side apply, and not a strategic merge.
	serverSide bool
	dryRun     bool
}

// locate addresses a request. The client of the core group can decode every kind.
func (c *Client) locate(r request) *rest.Request {
	resource, group, _ := strings.Cut(r.Resource, ".")
	call := c.api.CoreV1().RESTClient().Verb(cmp.Or(methods[r.Verb], http.MethodGet))
	if group != "" {
		call.AbsPath("/apis", group, cmp.Or(r.version, "v1"))
	}
	if r.Verb != "list" && r.Verb != "create" {
		call.Name(r.name) // which refuses an empty one, so that no delete reaches a whole collection
	}
	return call.NamespaceIfScoped(r.Namespace, r.Namespace != "").Resource(resource)
}

// send speaks JSON, and reads the answer into reply unless that is nil.
func (c *Client) send(ctx context.Context, r request, reply any) error {
	call := c.locate(r).Param("fieldManager", cmp.Or(r.manager, fieldManager)).Param("labelSelector", r.labels)
	if r.dryRun {
		call.Param("dryRun", metav1.DryRunAll)
	}
	contentType := runtime.ContentTypeJSON
	if r.serverSide {
		contentType = string(types.ApplyPatchType)
		call.Param("force", "true")
	} else if r.Verb == "patch" {
		contentType = string(types.StrategicMergePatchType)
	}
	if r.body != nil {
		body, err := json.Marshal(r.body)
		if err != nil {
			return err
		}
		call.SetHeader("Content-Type", contentType).Body(body)
	}
	result := call.SetHeader("Accept", runtime.ContentTypeJSON).Do(ctx)
	answer, err := result.Raw()
	if err != nil || reply == nil {
		return c.explain(result.Error(), r.Permission)
	}
	return json.Unmarshal(answer, reply)
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
