package pin

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
)

var errNoManifest = errors.New("its manifest is not in the cluster")

// release is what Helm stores, without the values.
type release struct {
	Namespace string
	Manifest  string
	Chart     struct{ Metadata struct{ Version string } }
}

func releaseNamespace(w *cluster.Workload) string {
	return cmp.Or(w.Annotations["meta.helm.sh/release-namespace"], w.Namespace)
}

// readRelease finds the Helm release of a workload.
func readRelease(ctx context.Context, c *cluster.Client, w *cluster.Workload) (release, error) {
	if w.Annotations[cluster.HelmRelease] == "" {
		return release{}, errNoManifest
	}
	// Flux may keep the deployed revision in another namespace than the release's.
	secrets, err := cluster.List[corev1.Secret](ctx, c, cluster.Query{Labels: "owner=helm,status=deployed,name=" + w.Annotations[cluster.HelmRelease]})
	for _, secret := range secrets {
		var r release
		text, err := unpack(string(secret.Data["release"]))
		if err = cmp.Or(err, json.Unmarshal(text, &r)); err != nil {
			return release{}, fmt.Errorf("cannot read the Secret %s/%s: %w", secret.Namespace, secret.Name, err)
		}
		if r.Namespace == releaseNamespace(w) {
			return r, nil
		}
	}
	return release{}, cmp.Or(err, errNoManifest)
}

// unpack undoes base64 and gzip. Helm pads its base64, and k3s does not.
func unpack(text string) ([]byte, error) {
	packed, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "="))
	if err != nil {
		return nil, err
	}
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(reader, manifest.MaxSize))
}
