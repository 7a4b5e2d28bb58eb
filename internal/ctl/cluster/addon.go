package cluster

import (
	"context"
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
	var object struct {
		Spec AddOn `json:"spec"`
	}
	err := c.send(ctx, request{Permission: AddOnPermission, name: name}, &object)
	return object.Spec, err
}

// AddOnWarning is what k3s said when it last failed to apply an AddOn, which may have been an earlier file.
func (c *Client) AddOnWarning(ctx context.Context, name string) string {
	return c.lastWarning(ctx, DefaultNamespace, "involvedObject.kind=Addon,involvedObject.name="+name)
}
