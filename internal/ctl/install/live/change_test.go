package live

import (
	"encoding/json"
	"math/rand/v2"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/stored"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func readStream(name string) *manifest.Stream {
	return must(manifest.Parse(name, must(os.ReadFile("testdata/"+name))))
}

func addrs(words string) (all []netip.Addr) {
	for word := range strings.FieldsSeq(words) {
		all = append(all, netip.MustParseAddr(word))
	}
	return all
}

// installOn takes the steps on a stream, and passes their changes through a saved record.
func installOn(objects *manifest.Stream, opts manifest.Options) (*manifest.Stream, []stored.Change) {
	record := stored.Record{Format: 1}
	opts.Resolvers.Nameservers = addrs("192.0.2.1")
	for _, step := range manifest.Steps {
		next := must(manifest.Patch(objects, opts, step)).Stream
		for i, object := range objects.Objects() {
			if change, changed := newChange(step, &object.Unstructured, &next.Objects()[i].Unstructured); changed {
				record.Changes = append(record.Changes, change)
			}
		}
		objects = next
	}
	return objects, must(stored.Parse(string(must(json.Marshal(record))))).Changes
}

func uninstallFrom(objects *manifest.Stream, changes []stored.Change) *manifest.Stream {
	b := backend{record: stored.Record{Changes: changes}}
	for _, step := range slices.Backward(manifest.Steps) {
		dns := cluster.DNS{Objects: objects, Instances: []cluster.Instance{{CoreDNS: must(manifest.Find(objects))[0]}}}
		result := must(b.wanted(dns, install.Move{Action: install.Remove, Step: step}))
		objects = result.Stream
	}
	return objects
}

func wantSame(t *testing.T, got, want *manifest.Stream) {
	t.Helper()
	for _, change := range must(manifest.Changes(want, got)) {
		t.Fatalf("%s differs by\n%s", change.Ref, change.YAML())
	}
}

func overlaid(objects *manifest.Stream, specs ...string) *manifest.Stream {
	return must(objects.Edit(func(objects []*manifest.Object) error {
		for _, spec := range specs {
			patch := must(manifest.Parse("edit", []byte("{apiVersion: apps/v1, kind: Deployment, spec: "+spec+"}"))).Objects()[0]
			objects[1].Object = must(strategicpatch.StrategicMergeMapPatch(objects[1].Object, patch.Object, appsv1.Deployment{}))
		}
		return nil
	}))
}

func TestUninstallKeepsEditsMadeBetweenUpgrades(t *testing.T) {
	edits := []string{
		"{replicas: 7}",
		"{template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}}}",
		"{template: {spec: {volumes: [{name: own, emptyDir: {}}], containers: [{name: coredns, volumeMounts: [{name: own, mountPath: /own}]}]}}}",
		"{template: {spec: {containers: [{name: coredns, resources: {limits: {memory: 1Gi}}}]}}}",
		"{template: {spec: {tolerations: [{operator: Exists}]}}}",
	}
	overlay := manifest.Overlay{Name: "o", Text: `{apiVersion: apps/v1, kind: Deployment, metadata: {name: coredns, labels: {team: dns}},
  spec: {minReadySeconds: 3, template: {spec: {imagePullSecrets: [{name: key}]}}}}`}
	random := rand.New(rand.NewPCG(7, 7))
	for range 60 {
		live, want := readStream("stock.yaml"), readStream("stock.yaml")
		var changes []stored.Change
		for round := range 1 + random.IntN(3) {
			opts := manifest.Options{Image: "registry.example/upstreams:" + string(rune('a'+round)), MountEtc: random.IntN(2) == 0}
			if random.IntN(2) == 0 {
				opts.HostFiles, opts.Overlays = []string{"/run/own.conf"}, []manifest.Overlay{overlay}
			}
			var made []stored.Change
			live, made = installOn(live, opts)
			changes = append(changes, made...)
			edit := edits[random.IntN(len(edits))]
			live, want = overlaid(live, edit), overlaid(want, edit)
		}
		once := uninstallFrom(live, changes)
		wantSame(t, once, want)
		wantSame(t, uninstallFrom(once, changes), want) // as after an interruption
	}
}

func TestUninstallOfFieldsThatWereEditedToo(t *testing.T) {
	image := func(name string) string {
		return "{template: {spec: {containers: [{name: coredns, image: '" + name + "'}]}}}"
	}
	const surge = "{strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 0, maxSurge: 2}}}"
	for edit, stays := range map[string]bool{image("registry.example/upstreams:2"): false, image("registry.example/coredns:2"): true, surge: true} {
		want := readStream("stock.yaml")
		live, changes := installOn(want, manifest.Options{Image: "registry.example/upstreams:1"})
		if stays {
			want = overlaid(want, edit)
		}
		wantSame(t, uninstallFrom(overlaid(live, edit), changes), want)
		notes := must(undo(&overlaid(live, edit).Objects()[1].Unstructured, changes, nil))
		if strings.Contains(strings.Join(notes, ""), "was edited since, and stays") != stays {
			t.Errorf("%s: notes %q", edit, notes)
		}
	}
}

func TestVersion1RecordUninstalls(t *testing.T) {
	text := string(must(os.ReadFile("testdata/v1.record.json")))
	record := must(stored.Parse(text))
	wantSame(t, uninstallFrom(readStream("v1.installed.yaml"), append(record.Changes, record.Pending.Changes...)), readStream("stock.yaml"))
	if record.Options.Image != "registry.example/upstreams:1" || record.Pending.Options.Image != "registry.example/upstreams:2" {
		t.Errorf("options %v, pending %v", record.Options, record.Pending.Options)
	}
	if _, err := stored.Parse(`{"format": 2, "changes": "of another shape"}`); err == nil || !strings.Contains(err.Error(), "use a newer one") {
		t.Errorf("got %v", err)
	}
}

func TestOverlaysWaitUntilTheyAreSafe(t *testing.T) {
	opts := manifest.Options{Image: "a", Resolvers: manifest.Resolvers{Nameservers: addrs("192.0.2.1")}, Overlays: []manifest.Overlay{{Name: "o", Text: `
{apiVersion: v1, kind: ConfigMap, metadata: {name: coredns}, data: {Corefile: ". {\n upstreams .\n}\n"}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: coredns}, spec: {replicas: 5}}`}}}
	for _, step := range manifest.Steps {
		found := must(manifest.Find(must(manifest.Patch(readStream("stock.yaml"), opts, step)).Stream))[0]
		replicas, _, _ := unstructured.NestedInt64(found.Workload.Object, "spec", "replicas")
		if found.Applied(manifest.Plugin) != (step == manifest.Plugin) || (replicas == 5) != (step != manifest.Drain) {
			t.Errorf("step %s has %d replicas and the Corefile %q", step, replicas, found.Corefile)
		}
	}
}
