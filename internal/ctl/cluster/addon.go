package cluster

import (
	"context"
	"encoding/json"

	"k8s.io/apimachinery/pkg/runtime"
)

// AddOnPermission is what AddOn needs.
var AddOnPermission = Permission{Verb: "get", Resource: "addons.k3s.cattle.io", Namespace: DefaultNamespace}

// AddOn is k3s's record of the manifest that it applied last under a name.
type AddOn struct {
	Source   string `json:"source"`
	Checksum string `json:"checksum"`
}

// AddOn reads a k3s AddOn.
func (c *Client) AddOn(ctx context.Context, name string) (AddOn, error) {
	result := c.api.CoreV1().RESTClient().Get().AbsPath("/apis/k3s.cattle.io/v1/namespaces", DefaultNamespace, "addons", name).
		SetHeader("Accept", runtime.ContentTypeJSON).Do(ctx)
	var object struct{ Spec AddOn }
	body, err := result.Raw()
	if err != nil {
		return AddOn{}, c.explain(result.Error(), AddOnPermission)
	}
	err = json.Unmarshal(body, &object)
	return object.Spec, err
}

// AddOnFailures counts how often k3s has failed to apply an AddOn, and gives its last complaint.
func (c *Client) AddOnFailures(ctx context.Context, name string) (count int, last string, err error) {
	events, err := c.Events(ctx, Query{Namespace: DefaultNamespace, Fields: "type=Warning,involvedObject.kind=Addon,involvedObject.name=" + name})
	for _, event := range events {
		count += int(max(1, event.Count))
	}
	return count, latestMessage(events), err
}
