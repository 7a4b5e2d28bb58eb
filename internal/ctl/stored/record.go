// Package stored is what an install leaves in the cluster. Every later release must read it.
package stored

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/policy"
)

// PinAnnotation is on a workload that pin has changed.
const PinAnnotation = "coredns-upstreams/pin"

const recordFormat = 1

// Spec is what an install is to be. Every back end saves it.
type Spec struct {
	Options manifest.Options `json:"options,omitzero"`
	// Names are asked to verify the install.
	Names []string `json:"names,omitempty"`
	// VerifyNames are those, and the others that resolved before the install. It is nil where none was asked.
	VerifyNames []string `json:"verifyNames,omitzero"`
	// SkipNames may stop resolving.
	SkipNames []string `json:"skipNames,omitempty"`
}

// Record is what an install leaves in the cluster for a later command.
type Record struct {
	// Format is 0 where the cluster has no record.
	Format int `json:"format"`
	// K3s marks an install through k3s's manifests folder. The options in the servers' files overrule those here.
	K3s bool `json:"k3s,omitempty"`
	// Policy marks an install through the policy. Its record has a ConfigMap of its own.
	Policy bool `json:"policy,omitempty"`
	// Hosts are the machines of such an install.
	Hosts Hosts `json:"hosts,omitzero"`
	// Spec is that of the last install that was verified.
	Spec
	Changes []Change `json:"changes,omitempty"`
	Pending *Pending `json:"pending,omitempty"`
}

// Pending is an install that has begun and is not verified yet.
type Pending struct {
	Spec
	// Obsolete is what the specs before it had, and it has not.
	Obsolete manifest.Options `json:"obsolete,omitzero"`
	// Upgrade is set when it began on a whole install.
	Upgrade bool `json:"upgrade,omitempty"`
	// Changes are a live cluster's way back. Each is saved before it is made.
	Changes []Change `json:"changes"`
	// K3sFile is k3s's way back from an upgrade: the file that was in force.
	K3sFile string `json:"k3sFile,omitempty"`
	// Policies are the policy's way back: those that were in force.
	Policies policy.Set `json:"policies,omitempty"`
	// Marks are those of the pods that ran then, which the way back leaves alone.
	Marks []string `json:"marks,omitempty"`
}

// Change is what a step did to one live object: the fields that differ, before and after.
type Change struct {
	Step   manifest.Step  `json:"step"`
	Kind   cluster.Kind   `json:"kind"`
	Name   string         `json:"name"`
	Before map[string]any `json:"before"`
	After  map[string]any `json:"after"`
}

// Saved is the spec that flags change.
func (r Record) Saved() Spec {
	if r.Pending != nil {
		return r.Pending.Spec
	}
	return r.Spec
}

// Parse reads the text of a record.json.
func Parse(text string) (record Record, err error) {
	var head struct{ Format int }
	if err := json.Unmarshal([]byte(text), &head); err != nil {
		return record, err
	}
	if head.Format != recordFormat {
		return record, fmt.Errorf("its format is %d, and this upstreamsctl knows only %d; use a newer one", head.Format, recordFormat)
	}
	err = kjson.Unmarshal([]byte(text), &record) // it keeps integers as objects have them
	return record, err
}

// Load gives an empty record where there is none.
func Load(ctx context.Context, c *cluster.Client) (Record, error) {
	configMap, err := c.ConfigMap(ctx, c.RecordName)
	if apierrors.IsNotFound(err) {
		return Record{}, nil
	}
	if err != nil {
		return Record{}, err
	}
	return recordIn(configMap)
}

// Of is the record that counts, for a command that has read the cluster's DNS and may not get a ConfigMap.
func Of(dns cluster.DNS) (Record, error) {
	if configMap := cmp.Or(dns.PolicyRecord, dns.Record); configMap != nil {
		return recordIn(configMap)
	}
	return Record{}, nil
}

func recordIn(configMap *corev1.ConfigMap) (Record, error) {
	record, err := Parse(configMap.Data[cluster.RecordKey])
	if err != nil {
		return record, fmt.Errorf("%s of the ConfigMap %s: %w", cluster.RecordKey, configMap.Name, err)
	}
	return record, nil
}

// Save stores a record, or deletes it when it says nothing.
func Save(ctx context.Context, c *cluster.Client, record Record) error {
	if !record.K3s && !record.Policy && !record.Options.NodeCache && len(record.Changes) == 0 && record.Pending == nil {
		return c.Delete(ctx, cluster.KindConfigMap, c.RecordName)
	}
	record.Format = recordFormat
	text, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return c.SaveConfigMap(ctx, c.RecordName, cluster.RecordKey, string(text))
}
