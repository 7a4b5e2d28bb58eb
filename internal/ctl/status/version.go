package status

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/ctl/term"
	"example.com/coredns-upstreams/internal/version"
)

// Versions are those of the tool and of each replica.
type Versions struct {
	Version  string           `json:"version"`
	Replicas []replicaVersion `json:"replicas"`
	Error    string           `json:"error,omitempty"` // why there are no replicas
}

type replicaVersion struct {
	Pod     string `json:"pod"`
	Node    string `json:"node"`
	Image   string `json:"image"`
	Version string `json:"version"`         // empty without the plugin
	Error   string `json:"error,omitempty"` // why the version is not known
}

// OwnVersion needs no cluster.
func OwnVersion() Versions { return Versions{Version: version.Version, Replicas: []replicaVersion{}} }

// ReadVersions puts a failure into the report, which always has the tool's own version.
func ReadVersions(ctx context.Context, target cluster.Target) Versions {
	report := OwnVersion()
	var s *snapshot.Snapshot
	c, err := cluster.Connect(ctx, target)
	if err == nil {
		s, err = snapshot.Read(ctx, c, snapshot.States)
	}
	if err == nil {
		err = s.NoPodError()
	}
	if err != nil {
		report.Error = err.Error()
		return report
	}
	for _, r := range s.Replicas {
		replica := replicaVersion{Pod: r.Pod.Name, Node: r.Pod.Spec.NodeName, Image: r.Instance.Image(), Version: r.Version}
		if r.Err != nil {
			replica.Error = r.Err.Error()
		}
		report.Replicas = append(report.Replicas, replica)
	}
	return report
}

// Print shows the tool's version, and a table of the replicas.
func (r Versions) Print(w io.Writer) error {
	if _, err := fmt.Fprintln(w, "upstreamsctl", r.Version); err != nil || len(r.Replicas) == 0 {
		return err
	}
	fmt.Fprintln(w)
	table := term.NewTable("REPLICA", "NODE", "IMAGE", "UPSTREAMS")
	for _, replica := range r.Replicas {
		text := cmp.Or(replica.Version, "none")
		if replica.Error != "" {
			text = "unknown: " + replica.Error
		}
		table.Row(term.Plain, replica.Pod, replica.Node, replica.Image, text)
	}
	return table.Print(w)
}
