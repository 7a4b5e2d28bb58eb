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

// AddOn reads a k3s AddOn. It is empty if there is none.
func (c *Client) AddOn(ctx context.Context, name string) (AddOn, error) {
	var object struct {
		Spec AddOn `json:"spec"`
	}
	err := c.send(ctx, request{Permission: AddOnPermission, name: name}, &object)
	return object.Spec, ignoreNotFound(err)
}
