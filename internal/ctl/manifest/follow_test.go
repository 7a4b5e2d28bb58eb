package manifest

import (
	"strings"
	"testing"
)

func TestAPinFollowsTheNodeWithoutAList(t *testing.T) {
	const (
		mount = `{"mountPath":"/etc/resolv.conf","name":"upstreams-node-resolv-conf","readOnly":true}`
		want  = `{"containers":[{"future":1,"name":"b","volumeMounts":[` + mount + `,{"mountPath":"/etc/b","name":"own"}]},{"name":"a","volumeMounts":[` + mount + `]}],` +
			`"dnsConfig":{"nameservers":["127.0.0.53"]},"dnsPolicy":"None","hostNetwork":true,` +
			`"initContainers":[{"name":"z","volumeMounts":[` + mount + `]},{"name":"y","volumeMounts":[` + mount + `]}],` +
			`"volumes":[{"hostPath":{"path":"/etc/resolv.conf","type":"FileOrCreate"},"name":"upstreams-node-resolv-conf"},{"name":"own"}]}`
	)
	stream := parse(t, podWith(`hostNetwork: true, volumes: [{name: own}], initContainers: [{name: z}, {name: "y", volumeMounts: null}],
  containers: [{name: b, future: 1, volumeMounts: [{name: own, mountPath: /etc/b}]}, {name: a}]`)+nodeCache)
	for range 2 {
		result, err := Pin(stream, Resolvers{}, nil)
		if err != nil {
			t.Fatal(err)
		}
		stream = result.Stream
		if got := asJSON(t, stream.objects[0].Object["spec"].(map[string]any)); got != want || !strings.HasSuffix(string(result.Bytes()), nodeCache) {
			t.Errorf("got\n%s\nwant\n%s", result.Bytes(), want)
		}
		wantNote(t, result.Notes, "nodelocaldns: not pinned: it may be a DNS server")
	}

	// The mount would hide a fixed list.
	result, err := Pin(stream, testOptions.Resolvers, nil)
	if err != nil {
		t.Fatal(err)
	}
	if got := asJSON(t, result.objects[0].Object["spec"].(map[string]any)); strings.Contains(got, "resolv") || !strings.Contains(got, `"mountPath":"/etc/b"`) || !strings.Contains(got, `["192.0.2.1"]`) {
		t.Errorf("got %s", got)
	}
}

func TestWhatCannotFollowIsLeftAlone(t *testing.T) {
	const host = "hostNetwork: true, "
	for spec, want := range map[string]string{
		"dnsPolicy: Default":                                                            "off the host's network",
		host + "dnsConfig: {searches: [a.test]}":                                        "a dnsConfig of its own",
		host + "dnsPolicy: None, dnsConfig: {nameservers: [192.0.2.9]}":                 "a dnsConfig of its own",
		host + "containers: [{name: a, volumeMounts: [{mountPath: /etc/}]}]":            "a mount at /etc",
		host + "initContainers: [{volumeMounts: [{mountPath: /etc/resolv.conf}]}]":      "a mount at /etc",
		host + "containers: [{name: a, ports: [{containerPort: 53}]}]":                  "DNS server",
		host + "containers: [{name: a, image: registry.example/a/unbound:1}]":           "DNS server",
		host + "containers: [{name: a, args: [-conf, /etc/Corefile]}]":                  "DNS server",
		host + "os: {name: windows}":                                                    "Windows",
		host + "nodeSelector: {kubernetes.io/os: windows}":                              "Windows",
		host + "containers: [{securityContext: {windowsOptions: {hostProcess: true}}}]": "Windows",
	} {
		if _, err := Pin(parse(t, podWith(spec)), Resolvers{}, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", spec, err, want)
		}
	}
	skipped := strings.Replace(podWith(host), "name: p", `name: p, annotations: {coredns-upstreams/skip-pin: "true"}`, 1)
	if _, err := Pin(parse(t, skipped), Resolvers{}, nil); err == nil || !strings.Contains(err.Error(), SkipAnnotation) {
		t.Errorf("got %v", err)
	}
}
