package manifest

import (
	"errors"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

const (
	stockStrategy = "  strategy:\n    rollingUpdate:\n      maxUnavailable: 1\n"
	inPodSpec     = "      serviceAccountName: coredns\n"
	stockArgs     = "args: [-conf, /etc/coredns/Corefile]"
	stockForward  = "forward . /etc/resolv.conf"
)

func TestStepsOneByOneEqualAllAtOnce(t *testing.T) {
	text := stock(t)
	for i, step := range Steps {
		result := patch(t, text, testOptions, step)
		text = string(result.Bytes())
		for j, other := range Steps {
			if got := onlyCoreDNS(t, result.Stream).Applied(other); got != (j <= i) {
				t.Errorf("after %s, Applied(%s) is %v", step, other, got)
			}
		}
	}
	if got, want := onlyCoreDNS(t, parse(t, text)), onlyCoreDNS(t, patch(t, stock(t), testOptions, Plugin).Stream); !reflect.DeepEqual(got.Workload.Object, want.Workload.Object) || got.Corefile != want.Corefile {
		t.Errorf("step by step:\n%s", text)
	}
	if earlier := patch(t, text, testOptions, Drain); string(earlier.Bytes()) != text {
		t.Error("an earlier step took a later one back")
	}
}

func TestDrain(t *testing.T) {
	const untouched = `{"rollingUpdate":{"maxUnavailable":1}}`
	antiAffinity := func(term string) []string {
		return []string{inPodSpec, "      affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: node, " + term + "}]}}\n"}
	}
	for name, test := range map[string]struct {
		edit       []string
		want, note string
	}{
		"no strategy":        {[]string{stockStrategy, ""}, `{"rollingUpdate":{"maxUnavailable":0}}`, ""},
		"a subPath":          {[]string{"mountPath: /etc/coredns,", "mountPath: /etc/coredns/Corefile, subPath: Corefile,"}, `{"rollingUpdate":{"maxUnavailable":0}}`, "mounted with subPath"},
		"pods never reload":  {[]string{"        reload\n", ""}, `{"rollingUpdate":{"maxUnavailable":0}}`, "no reload plugin"},
		"Recreate":           {[]string{stockStrategy, "  strategy: {type: Recreate}\n"}, `{"rollingUpdate":{"maxUnavailable":0},"type":"RollingUpdate"}`, ""},
		"no surge":           {[]string{stockStrategy, stockStrategy + "      maxSurge: 0%\n"}, `{"rollingUpdate":{"maxSurge":1,"maxUnavailable":0}}`, ""},
		"DaemonSet":          {[]string{"kind: Deployment", "kind: DaemonSet", stockStrategy, ""}, `{"rollingUpdate":{"maxSurge":1,"maxUnavailable":0}}`, ""},
		"OnDelete":           {[]string{"kind: Deployment", "kind: DaemonSet", stockStrategy, "  updateStrategy: {type: OnDelete}\n"}, `{"type":"OnDelete"}`, "OnDelete"},
		"host port":          {[]string{"containerPort: 53,", "containerPort: 53, hostPort: 53,"}, untouched, "hostPort"},
		"host network":       {[]string{inPodSpec, "      hostNetwork: yes\n"}, untouched, "hostNetwork"},
		"shuns itself":       {antiAffinity("labelSelector: {matchLabels: {k8s-app: kube-dns}}"), untouched, "anti-affinity"},
		"shuns others":       {antiAffinity("labelSelector: {matchLabels: {app: db}}"), `{"rollingUpdate":{"maxUnavailable":0}}`, ""},
		"shuns its revision": {antiAffinity("labelSelector: {}, matchLabelKeys: [pod-template-hash]"), `{"rollingUpdate":{"maxUnavailable":0}}`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			before := stock(t, test.edit...)
			result := patch(t, before, Options{}, Drain)
			c := onlyCoreDNS(t, result.Stream)
			if got := asJSON(t, c.Workload.Object["spec"].(map[string]any)[strategyFields[c.Workload.GetKind()]]); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
			if !reflect.DeepEqual(c.Template, onlyCoreDNS(t, parse(t, before)).Template) {
				t.Error("the pod template changed, so pods would restart")
			}
			wantNote(t, result.Notes, test.note)
		})
	}
}

func hostPaths(t *testing.T, c CoreDNS) []string {
	var paths []string
	for _, mount := range c.container().VolumeMounts {
		if volume, _, _ := mountedAt(&c.Template.Spec, *c.container().Container, mount.MountPath); volume.HostPath != nil {
			if !mount.ReadOnly || mount.MountPath != path.Join("/host", volume.HostPath.Path) {
				t.Errorf("mount %+v of %s", mount, volume.HostPath.Path)
			}
			paths = append(paths, volume.HostPath.Path+" "+string(*volume.HostPath.Type))
		}
	}
	slices.Sort(paths)
	return paths
}

func TestMounts(t *testing.T) {
	run := []string{"/run/NetworkManager DirectoryOrCreate", "/run/netconfig DirectoryOrCreate", "/run/resolvconf DirectoryOrCreate", "/run/systemd/resolve DirectoryOrCreate"}
	patched := string(patch(t, stock(t), testOptions, Plugin).Bytes())
	withFile := string(patch(t, patched, Options{Image: testOptions.Image, HostFiles: []string{"/etc/k8s/dns"}}, Plugin).Bytes())
	wholeHost := stock(t, "volumeMounts:\n", "volumeMounts:\n        - {name: root, mountPath: /host, readOnly: true}\n",
		"volumes:\n", "volumes:\n      - {name: root, hostPath: {path: /, type: Directory}}\n")
	for name, test := range map[string]struct {
		in        string
		mountEtc  bool
		hostFiles []string
		want      []string
		directive string
	}{
		"default":              {in: stock(t), want: append([]string{"/etc/resolv.conf FileOrCreate"}, run...), directive: "upstreams . {"},
		"/etc replaces a file": {in: patched, mountEtc: true, hostFiles: []string{"/etc/k8s.conf"}, want: append([]string{"/etc Directory"}, run...), directive: "upstreams . /host/etc/k8s.conf auto {"},
		"host files": {in: stock(t), hostFiles: []string{"/etc/my dns#1", "/run/resolvconf/x"},
			want:      append([]string{"/etc/my dns#1 FileOrCreate", "/etc/resolv.conf FileOrCreate"}, run...),
			directive: `upstreams . "/host/etc/my dns#1" /host/run/resolvconf/x auto {`},
		"a file whose folder may be missing": {in: stock(t), hostFiles: []string{"/etc/k8s/dns"}, directive: "upstreams . /host/etc/k8s/dns auto {",
			want: append([]string{"/etc/k8s/.coredns-upstreams DirectoryOrCreate", "/etc/k8s/dns FileOrCreate", "/etc/resolv.conf FileOrCreate"}, run...)},
		"a folder": {in: stock(t), hostFiles: []string{"/etc/k8s/"}, directive: "upstreams . /host/etc/k8s/resolv.conf auto {",
			want: append([]string{"/etc/k8s DirectoryOrCreate", "/etc/resolv.conf FileOrCreate"}, run...)},
		"a folder replaces a file in it": {in: withFile, hostFiles: []string{"/etc/k8s/dns", "/etc/k8s/"}, directive: "upstreams . /host/etc/k8s/dns auto {",
			want: append([]string{"/etc/k8s DirectoryOrCreate", "/etc/resolv.conf FileOrCreate"}, run...)},
		"the user's own": {in: wholeHost, want: []string{"/ Directory"}, directive: "upstreams . {"},
	} {
		t.Run(name, func(t *testing.T) {
			opts := testOptions
			opts.MountEtc, opts.HostFiles = test.mountEtc, test.hostFiles
			result := patch(t, test.in, opts, Plugin)
			c := onlyCoreDNS(t, result.Stream)
			if got := hostPaths(t, c); !slices.Equal(got, test.want) || !strings.Contains(c.Corefile, test.directive) {
				t.Errorf("mounts %q, want %q, and %q in\n%s", got, test.want, test.directive, c.Corefile)
			}
			checkChanges(t, parse(t, test.in), result.Stream)

			upgraded := patch(t, string(result.Bytes()), Options{Image: "registry.example/dns:2"}, Plugin)
			if want := strings.Replace(string(result.Bytes()), "dns:1", "dns:2", 1); string(upgraded.Bytes()) != want {
				t.Errorf("a new image alone changed more:\n%s", Diff(result.Stream, upgraded.Stream))
			}
		})
	}
}

func TestCoreDNSIsFoundHoweverItIsSpelled(t *testing.T) {
	const configMapVolume = "        configMap:\n          name: coredns\n          items:\n          - {key: Corefile, path: Corefile}\n          - {key: NodeHosts, path: NodeHosts}\n"
	for name, edit := range map[string][]string{
		"renamed":       {"- name: coredns\n        image: coredns/coredns", "- name: dns\n        image: mirror.example:5000/dns"},
		"one argument":  {stockArgs, "command: [/coredns, --conf=/etc/coredns/Corefile]"},
		"no argument":   {stockArgs, "workingDir: /etc/coredns"},
		"another key":   {"  Corefile: |", "  main: |", "key: Corefile", "key: main"},
		"subPath":       {"mountPath: /etc/coredns,", "mountPath: /etc/coredns/Corefile, subPath: Corefile,"},
		"projected":     {configMapVolume, "        projected: {sources: [{secret: {name: x}}, {configMap: {name: coredns}}]}\n"},
		"a sidecar":     {"containers:\n", "containers:\n      - {name: coredns-logs, image: coredns-shipper}\n"},
		"no namespace":  {"  namespace: kube-system\ndata:", "data:"},
		"Windows, BOM":  {"apiVersion", "\ufeffapiVersion"},
		"always pulled": {stockArgs, stockArgs + "\n        imagePullPolicy: Always"},
	} {
		opts := testOptions
		opts.Image = "localhost/ours:1"
		c := onlyCoreDNS(t, patch(t, stock(t, edit...), opts, Plugin).Stream)
		if got := c.container(); got.Image != opts.Image || got.ImagePullPolicy == corev1.PullAlways || got.ReadinessProbe == nil || !strings.Contains(c.Corefile, "exclude 10.43.0.10 ") {
			t.Errorf("%s: %+v\n%s", name, got, c.Corefile)
		}
	}
}

const nodeCache = `---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: nodelocaldns, namespace: kube-system}
spec:
  template:
    spec:
      dnsPolicy: Default
      containers:
      - {name: cache, image: mirror.example/cache, args: [-localip, 169.254.25.10, -conf, /etc/coredns/Corefile]}
`

func TestPatchLeavesANodeCacheAlone(t *testing.T) {
	if got := patch(t, stock(t)+nodeCache, testOptions, Plugin); !strings.HasSuffix(string(got.Bytes()), nodeCache) {
		t.Errorf("got\n%s", got.Bytes())
	}
	if _, err := Patch(parse(t, nodeCache), testOptions, Plugin); !errors.Is(err, ErrNoCoreDNS) || !strings.Contains(err.Error(), "NodeLocal DNSCache") {
		t.Errorf("got %v", err)
	}
}

func TestPatchSaysWhatIsWrongAndWhere(t *testing.T) {
	for want, text := range map[string]string{
		`in:59: Deployment kube-system/coredns: the ConfigMap "coredns", which holds its Corefile, is missing`: stock(t, "kind: ConfigMap", "kind: Secret"),
		"no workload runs CoreDNS; the input needs its Deployment":                                             stock(t, "kind: Deployment", "kind: Other"),
		`in:52: ConfigMap kube-system/coredns: Corefile line 17: forward's option "tls"`:                       stock(t, stockForward, stockForward+" {\n          tls\n        }"),
		`data has no text under "Corefile"`:                                                                    stock(t, "  Corefile: |", "  corefile: |"),
		"does not come from a ConfigMap":                                                                       stock(t, stockArgs, "args: [-conf, /Corefile]"),
		`its command is "sh"`:                                                                                  stock(t, stockArgs, stockArgs+"\n        command: [sh]"),
		"spec.hostNetwork: found string, want bool":                                                            stock(t, inPodSpec, "      hostNetwork: 'true'\n"),
		`the volume "config-volume" is mounted where`:                                                          stock(t, "volumeMounts:\n", "volumeMounts:\n        - {name: config-volume, mountPath: /host}\n"),
		`coredns-upstreams/format is "2"`:                                                                      stock(t, "    metadata:\n", "    metadata:\n      annotations: {coredns-upstreams/format: '2'}\n"),
		"two of its containers run CoreDNS":                                                                    stock(t, "containers:\n", "containers:\n      - {name: second, "+stockArgs+", volumeMounts: [{name: config-volume, mountPath: /etc/coredns}]}\n"),
		"a variable, a volume or a mount twice":                                                                withEnv(t, "{name: A, value: x}, {name: B, value: $(A)}, {name: A, value: z}"),
		"it appears twice":                                                                                     stock(t) + "---\n" + stock(t),
		"in:1: not a Kubernetes object":                                                                        "a title\n---\n" + stock(t),
		"in:4: not a Kubernetes object":                                                                        "apiVersion: v1\nkind: List\nitems:\n- 1\n",
		`the key "apiVersion" appears twice; is a --- mi`:                                                      stock(t, "---\n", ""),
		"in: larger than 32 MiB":                                                                               strings.Repeat("#", MaxSize+1),
	} {
		stream, err := Parse("in", []byte(text))
		if err == nil {
			_, err = Patch(stream, testOptions, Plugin)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v\nwant %s", err, want)
		}
	}
}

func TestOverlays(t *testing.T) {
	const deployment = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: coredns}\n"
	result := patch(t, stock(t), withOverlay(deployment+`spec:
  replicas: 3
  strategy: {rollingUpdate: {maxUnavailable: 1}}
  template: {spec: {priorityClassName: null, containers: [{name: coredns, resources: {limits: {memory: 1Gi}}}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: kube-dns}, spec: {clusterIP: 10.43.0.53}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: coredns}, data: {Corefile: ". {\n  forward . /etc/resolv.conf\n}\n"}}
`), Plugin)
	c := onlyCoreDNS(t, result.Stream)
	var got appsv1.Deployment
	if err := c.Workload.Decode(&got); err != nil {
		t.Fatal(err)
	}
	resources := c.container().Resources
	if *got.Spec.Replicas != 3 || c.Surges() || c.Template.Spec.PriorityClassName != "" || resources.Limits.Memory().String() != "1Gi" ||
		resources.Requests.Cpu().String() != "100m" || !strings.HasPrefix(c.Corefile, ". {\n  upstreams . {\n    exclude 10.43.0.53 ") ||
		!strings.Contains(string(result.Bytes()), "# This decides") {
		t.Errorf("got\n%s", result.Bytes())
	}

	for want, text := range map[string]string{
		`mine:1: Deployment coredns: unknown field "spec.replica"`: deployment + "spec: {replica: 3}",
		"volumes.name: found object, want string":                  deployment + "spec: {template: {spec: {volumes: [{name: {}}, {name: {}}]}}}",
		"spec.replicas: found string, want int32":                  deployment + "spec: {replicas: three}",
		"this names 0":   strings.Replace(deployment, "coredns", "dns", 1),
		"cannot delete":  deployment + "$patch: delete",
		"holds no patch": "# nothing\n",
	} {
		if _, err := Patch(parse(t, stock(t)), withOverlay(text), Plugin); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestLiveObjectsKeepTheirValues(t *testing.T) {
	live := &corev1.ConfigMap{Data: map[string]string{"a": " x\n", "b": "x \n\ty\n\n", "c": "no", "d": "x\r\ny", "e": "x\n\n y\n"}}
	stream, err := FromObjects(live)
	if err != nil {
		t.Fatal(err)
	}
	var got corev1.ConfigMap
	if err := stream.Objects()[0].Decode(&got); err != nil || got.Kind != "ConfigMap" || !reflect.DeepEqual(got.Data, live.Data) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestLiveObjectsArePatchedLikeTheirText(t *testing.T) {
	text := parse(t, stock(t))
	live, err := FromValues("cluster", text.copyValues()...)
	if err != nil {
		t.Fatal(err)
	}
	opts := withOverlay("{apiVersion: apps/v1, kind: Deployment, metadata: {name: coredns}, spec: {replicas: 3.0}}")
	for _, step := range Steps {
		fromText, errText := Patch(text, opts, step)
		fromLive, errLive := Patch(live, opts, step)
		if errText != nil || errLive != nil {
			t.Fatal(errText, errLive)
		}
		for i, want := range fromText.Objects() {
			if got := fromLive.Objects()[i]; !reflect.DeepEqual(got.Object, want.Object) {
				t.Errorf("%s: got %v\nwant %v", step, got.Object, want.Object)
			}
		}
	}
	if got := live.objects[0].Errorf("no").Error(); !strings.HasPrefix(got, "cluster: ") {
		t.Errorf("a live object has no line to name: %s", got)
	}
}

func TestAnOverlayMaySpellAWholeNumberWithAPoint(t *testing.T) {
	opts := withOverlay("{apiVersion: apps/v1, kind: Deployment, metadata: {name: coredns}, spec: {template: {spec: {containers: [{name: coredns, resources: {requests: {cpu: 1.0}}}]}}}}")
	c := onlyCoreDNS(t, patch(t, stock(t), opts, Image).Stream)
	if got := c.container().Resources.Requests; got.Cpu().String() != "1" {
		t.Errorf("got %v", got)
	}
}
