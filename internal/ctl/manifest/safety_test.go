package manifest

import (
	"reflect"
	"strings"
	"testing"
)

func TestPatchWarnsOfWhatWouldBreakOrMove(t *testing.T) {
	for want, edit := range map[string][]string{
		`Corefile line 2: the image does not start on "k8s_gateway"`: {"  errors", "  k8s_gateway"},
		"drops the capability NET_BIND_SERVICE":                      {", add: [NET_BIND_SERVICE]", ""},
		"forwarded to the cluster's DNS":                             {"dnsPolicy: Default", "dnsPolicy: ClusterFirst"},
		"or to its own nameservers":                                  {"dnsPolicy: Default", "dnsPolicy: None\n      dnsConfig: {nameservers: [192.0.2.1]}"},
		"let it stop an old pod first":                               {"maxUnavailable: 1", "maxUnavailable: 0", inPodSpec, "      hostNetwork: true\n"},
		"":                                                           {"apiVersion", "{apiVersion: v1, kind: Pod, spec: {containers: [{name: app, env: [{name: MALFORMED, value: 1}]}]}}\n---\napiVersion"},
	} {
		wantNote(t, patch(t, stock(t, edit...), testOptions, Plugin).Notes, want)
	}
}

func TestOtherResolversAreNotedWhenEachStepPatchesTheLast(t *testing.T) {
	text := stock(t, "dnsPolicy: Default", "dnsPolicy: None\n      dnsConfig: {nameservers: [192.0.2.9]}")
	var notes []string
	for _, step := range Steps {
		result := patch(t, text, Options{Image: testOptions.Image}, step)
		text, notes = string(result.Bytes()), append(notes, result.Notes...)
	}
	wantNote(t, notes, "or to its own nameservers")
}

func withOverlay(text string) Options {
	opts := testOptions
	opts.Overlays = []Overlay{{"mine", text}}
	return opts
}

const spreadOverlay = `apiVersion: apps/v1
kind: Deployment
metadata: {name: coredns}
spec:
  replicas: 3
  template: {spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: node, labelSelector: {}}]}}}}
`

func TestAnOverlayCanForbidSurging(t *testing.T) {
	for _, step := range Steps {
		result := patch(t, stock(t), withOverlay(spreadOverlay), step)
		if onlyCoreDNS(t, result.Stream).Surges() {
			t.Errorf("after %s, a rollout would wait for ever", step)
		}
		wantNote(t, result.Notes, "anti-affinity")
	}
}

func TestOverlaysWaitUntilTheyAreSafe(t *testing.T) {
	opts := withOverlay(spreadOverlay + "---\n" + `{apiVersion: v1, kind: ConfigMap, metadata: {name: coredns}, data: {Corefile: ". {\n  upstreams .\n}\n"}}`)
	before := onlyCoreDNS(t, parse(t, stock(t)))
	for _, step := range Steps {
		result := patch(t, stock(t), opts, step)
		c := onlyCoreDNS(t, result.Stream)
		if restarts := !reflect.DeepEqual(c.Template, before.Template); restarts != (step != Drain) || c.Applied(Plugin) != (step == Plugin) {
			t.Errorf("after %s:\n%s", step, result.Bytes())
		}
		if waits := strings.Contains(strings.Join(result.Notes, "\n"), "overlay waits"); waits != (step != Plugin) {
			t.Errorf("after %s: %q", step, result.Notes)
		}
	}
}
