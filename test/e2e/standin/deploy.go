//go:build e2e

package standin

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"example.com/coredns-upstreams/test/e2e/harness"
)

const addOnDefinition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: addons.k3s.cattle.io}
spec:
  group: k3s.cattle.io
  scope: Namespaced
  names: {kind: Addon, plural: addons}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
`

// deployer is one run of a server's deploy controller.
type deployer struct {
	*Server
	seen map[string]time.Time
	// force applies every file whatever its checksum, from the start until a pass has no error.
	force bool
}

func (d *deployer) look() {
	d.importImages()
	entries, _ := os.ReadDir(d.Path(""))
	present := map[string]bool{}
	for _, entry := range entries {
		present[entry.Name()] = true
	}
	failed := false
	for _, entry := range entries {
		name := entry.Name()
		if strings.HasPrefix(name, ".") || present[name+".skip"] || !slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(name)) {
			continue
		}
		info, err := entry.Info()
		if err != nil || !d.force && info.ModTime().Equal(d.seen[name]) {
			continue
		}
		addOn, _, _ := strings.Cut(name, ".")
		if err := d.deploy(addOn, name); err != nil {
			failed = true
			d.complain(addOn, err)
		} else {
			d.seen[name] = info.ModTime()
		}
	}
	d.force = d.force && failed
}

func (d *deployer) deploy(addOn, file string) error {
	d.k.applying.Lock()
	defer d.k.applying.Unlock()
	content, err := os.ReadFile(d.Path(file))
	if err != nil {
		return err
	}
	checksum := fmt.Sprintf("%x", sha256.Sum256(content))
	if !d.force && checksum == d.k.Applied(addOn) {
		return nil
	}
	objects, err := owned(string(content), addOn)
	if err != nil {
		return err
	}
	// Like k3s's, this apply is a three-way merge that removes the fields and objects no longer declared.
	args := []string{"apply", "-f", "-", "--validate=false", "--prune", "-l", ownerLabel + "=" + addOn}
	for _, kind := range []string{"core/v1/ConfigMap", "core/v1/Service", "apps/v1/Deployment"} {
		args = append(args, "--prune-allowlist", kind)
	}
	if err := run(objects, "kubectl", args...); err != nil {
		return err
	}
	return run(fmt.Sprintf(`{"apiVersion": "k3s.cattle.io/v1", "kind": "Addon", "metadata": {"name": %q, "namespace": "kube-system"},
		"spec": {"source": %q, "checksum": %q}}`, addOn, filepath.Join(d.k.ManifestsDir(), file), checksum), "kubectl", "apply", "--validate=false", "-f", "-")
}

// Applied is an AddOn's checksum, and empty if it has none.
func (k *K3s) Applied(addOn string) string {
	body, _ := k.c.Client().Discovery().RESTClient().Get().AbsPath("/apis/k3s.cattle.io/v1/namespaces/kube-system/addons", addOn).DoRaw(context.Background())
	var object struct{ Spec struct{ Checksum string } }
	_ = json.Unmarshal(body, &object)
	return object.Spec.Checksum
}

const ownerLabel = "objectset.rio.cattle.io/hash"

// owned marks each object as k3s does.
func owned(manifests, addOn string) (string, error) {
	var out strings.Builder
	for decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(manifests), 4096); ; {
		var object unstructured.Unstructured
		if err := decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
			return out.String(), nil
		} else if err != nil {
			return "", err
		}
		if object.Object == nil {
			continue
		}
		err := errors.Join(
			unstructured.SetNestedField(object.Object, addOn, "metadata", "labels", ownerLabel),
			unstructured.SetNestedField(object.Object, "k3s.cattle.io/v1, Kind=Addon", "metadata", "annotations", "objectset.rio.cattle.io/owner-gvk"),
			json.NewEncoder(&out).Encode(object.Object))
		if err != nil {
			return "", err
		}
	}
}

func (d *deployer) complain(addOn string, cause error) {
	d.k.t.Logf("%s cannot apply %s: %v", d.Name, addOn, cause)
	_, _ = d.k.c.Client().CoreV1().Events(metav1.NamespaceSystem).Create(context.Background(), &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: addOn + "."},
		InvolvedObject: corev1.ObjectReference{Kind: "Addon", Namespace: metav1.NamespaceSystem, Name: addOn},
		Type:           corev1.EventTypeWarning, Reason: "ApplyManifestFailed", Message: cause.Error(), LastTimestamp: metav1.Now(),
	}, metav1.CreateOptions{})
}

// importImages is for the one server that has a container runtime.
func (d *deployer) importImages() {
	entries, _ := os.ReadDir(d.ImagesDir())
	for _, entry := range entries {
		if file := filepath.Join(d.ImagesDir(), entry.Name()); d.Name == harness.Node && filepath.Ext(file) == ".tar" && d.seen[file].IsZero() {
			d.seen[file] = time.Now()
			if err := run("", "ctr", "images", "import", file); err != nil {
				d.k.t.Error(err)
			}
		}
	}
}
