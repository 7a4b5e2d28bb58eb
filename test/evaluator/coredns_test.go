package evaluator

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/policy"
)

const k3s = "../../deploy/inputs/k3s.yaml"

func usual() manifest.Options {
	return manifest.Options{Image: "registry.example/dns:1", Resolvers: manifest.Resolvers{Nameservers: []netip.Addr{netip.MustParseAddr("192.0.2.1")}}}
}

func read(t *testing.T, file string) *manifest.Stream {
	t.Helper()
	text, err := os.ReadFile(file)
	must(t, err)
	stream, err := manifest.Parse(file, text)
	must(t, err)
	return stream
}

func policiesFor(t *testing.T, in *manifest.Stream, opts manifest.Options) policy.Set {
	t.Helper()
	opts.ForPolicy = true
	result, err := manifest.Patch(in, opts, manifest.Image)
	must(t, err)
	policies, err := policy.For(result.Stream)
	must(t, err)
	return policies
}

// podsOf gives a pod of each CoreDNS, with the API server's defaults as far as they matter here.
func podsOf(t *testing.T, in *manifest.Stream) (pods []*corev1.Pod) {
	t.Helper()
	found, err := manifest.Find(in)
	must(t, err)
	for _, c := range found {
		pod := &corev1.Pod{ObjectMeta: c.Template.ObjectMeta, Spec: c.Template.Spec}
		pod.Namespace = cmp.Or(c.Workload.GetNamespace(), "kube-system")
		pod.Spec.TerminationGracePeriodSeconds = cmp.Or(pod.Spec.TerminationGracePeriodSeconds, new(int64(30)))
		for i := range pod.Spec.Containers {
			pod.Spec.Containers[i].ImagePullPolicy = cmp.Or(pod.Spec.Containers[i].ImagePullPolicy, corev1.PullIfNotPresent)
		}
		pods = append(pods, pod)
	}
	return pods
}

// wantSame ignores the order of lists whose items have names.
func wantSame(t *testing.T, got, want *corev1.Pod) {
	t.Helper()
	spell := func(pod *corev1.Pod) string {
		pod = pod.DeepCopy()
		slices.SortFunc(pod.Spec.Volumes, func(a, b corev1.Volume) int { return cmp.Compare(a.Name, b.Name) })
		for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			slices.SortFunc(c.Env, func(a, b corev1.EnvVar) int { return cmp.Compare(a.Name, b.Name) })
			slices.SortFunc(c.VolumeMounts, func(a, b corev1.VolumeMount) int { return cmp.Compare(a.MountPath, b.MountPath) })
		}
		text, err := yaml.Marshal(pod)
		must(t, err)
		return string(text)
	}
	if diff := udiff.Unified("want", "got", spell(want), spell(got)); diff != "" {
		t.Error(diff)
	}
}

// wantPatchsPods allows the policy its two marks, and the sleep that stands for patch's lameduck.
func wantPatchsPods(t *testing.T, in *manifest.Stream, opts manifest.Options) {
	t.Helper()
	patched, err := manifest.Patch(in, opts, manifest.Image)
	must(t, err)
	policies, wanted := policiesFor(t, in, opts), podsOf(t, patched.Stream)
	for i, stock := range podsOf(t, in) {
		got, want := admit(t, policies, "pods", stock), wanted[i]
		container, _ := manifest.CoreDNSContainer(&stock.Spec)
		delete(want.Annotations, manifest.ChecksumAnnotation)
		want.Annotations[policy.ReplacedAnnotation] = stock.Spec.Containers[container].Image
		want.Annotations[policy.MarkAnnotation] = policies.Where(func(p policy.Policy) bool { return p.Role() == policy.Pods })[i].Mark()
		want.Spec.Containers[container].Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: 10}}}
		wantSame(t, got, want)
	}
}

func TestThePolicyAndPatchMakeTheSamePod(t *testing.T) {
	patterns := []string{"../../deploy/inputs", "../e2e/harness/manifests"}
	if dir := os.Getenv("SAMPLES"); dir != "" {
		patterns = append(patterns, dir+"/manifests", dir+"/reports")
	}
	variants := map[string]func(*manifest.Options){
		"usual": func(*manifest.Options) {},
		"all flags": func(o *manifest.Options) {
			o.Image, o.MountEtc, o.FailoverNXDOMAIN, o.NodeAgent = "localhost/dns:1", true, true, manifest.OnlyAgent
			o.HostFiles, o.KubeletFiles = []string{"/opt/vpn/", "/srv/a b/resolv.conf"}, []string{"/var/lib/kubelet.conf"}
			o.Resolvers.Search, o.Resolvers.Options = []string{"corp.example"}, []string{"ndots:2", "edns0"}
		},
		"no mounts": func(o *manifest.Options) { o.NoMounts, o.Resolvers = true, manifest.Resolvers{} },
	}
	tried := 0
	for _, dir := range patterns {
		files, _ := filepath.Glob(dir + "/*.yaml")
		for _, file := range files {
			if _, err := manifest.Find(read(t, file)); errors.Is(err, manifest.ErrNoCoreDNS) {
				continue
			}
			tried++
			for name, vary := range variants {
				t.Run(filepath.Base(file)+"/"+name, func(t *testing.T) {
					opts := usual()
					vary(&opts)
					wantPatchsPods(t, read(t, file), opts)
				})
			}
		}
	}
	if t.Logf("%d manifests", tried); tried < 6 {
		t.Errorf("only %d manifests were found", tried)
	}
}

func TestAPolicyOfAPatchedManifestMakesTheWholePod(t *testing.T) {
	stock := read(t, k3s)
	patched, err := manifest.Patch(stock, usual(), manifest.Plugin)
	must(t, err)
	pod := podsOf(t, stock)[0]
	wantSame(t, admit(t, policiesFor(t, patched.Stream, usual()), "pods", pod), admit(t, policiesFor(t, stock, usual()), "pods", pod))
}

// Flags refuse some of these characters, but a manifest may bring any in a variable or an annotation.
func TestTextStaysText(t *testing.T) {
	pieces := []string{`"`, `'`, `\`, `"""`, "\n", "\t", "\x1b", "\x7f", "\u0085", "\u2028", "é", "😀", `\u0041`, "$(A)", "{", "}", `" + object.kind + "`, "%s", " ", "#", "---"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 40 {
		random.Shuffle(len(pieces), func(i, j int) { pieces[i], pieces[j] = pieces[j], pieces[i] })
		text := strings.Join(pieces[:1+random.IntN(6)], "")
		result, err := manifest.Patch(read(t, k3s), usual(), manifest.Image)
		must(t, err)
		found, err := manifest.Find(result.Stream)
		must(t, err)
		template := found[0].Template.DeepCopy()
		template.Spec.Containers[0].Image, template.Spec.Containers[0].Env[0].Value = text, text
		template.Spec.Volumes[0].HostPath.Path, template.Spec.DNSConfig.Searches = text, []string{text}
		live, err := manifest.FromObjects(&appsv1.Deployment{Spec: appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: *template}})
		must(t, err)
		p, err := policy.ForPods(live.Objects()[0])
		must(t, err)
		pod := admit(t, policy.Set{p}, "pods", podsOf(t, read(t, k3s))[0]).Spec
		hasPath := slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.HostPath != nil && v.HostPath.Path == text })
		if c := pod.Containers[0]; c.Image != text || c.Env[0].Value != text || pod.DNSConfig.Searches[0] != text || !hasPath {
			t.Errorf("%q became %+v", text, pod)
		}
	}
}

func TestAnOwnersLaterChangesStillGiveAValidPod(t *testing.T) {
	own := &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: []string{"/wait"}}}
	for name, test := range map[string]struct {
		change func(*corev1.PodSpec)
		holds  func(corev1.PodSpec) bool
	}{
		"a preStop of its own": {
			func(p *corev1.PodSpec) { p.Containers[0].Lifecycle = &corev1.Lifecycle{PreStop: own} },
			func(p corev1.PodSpec) bool { return p.Containers[0].Lifecycle.PreStop.Sleep == nil },
		},
		"a postStart": {
			func(p *corev1.PodSpec) { p.Containers[0].Lifecycle = &corev1.Lifecycle{PostStart: own} },
			func(p corev1.PodSpec) bool {
				return p.Containers[0].Lifecycle.PostStart != nil && p.Containers[0].Lifecycle.PreStop.Sleep.Seconds == 10
			},
		},
		"a short grace period": {
			func(p *corev1.PodSpec) { p.TerminationGracePeriodSeconds = new(int64(7)) },
			func(p corev1.PodSpec) bool { return p.Containers[0].Lifecycle.PreStop.Sleep.Seconds == 3 },
		},
		"a container in front, and a command": {
			func(p *corev1.PodSpec) {
				p.Containers[0].Command = []string{"/usr/bin/coredns", "-quiet"}
				p.Containers = slices.Insert(p.Containers, 0, corev1.Container{Name: "proxy", Image: "proxy"})
			},
			func(p corev1.PodSpec) bool {
				return p.Containers[0].Image == "proxy" && p.Containers[0].Lifecycle == nil && strings.Join(p.Containers[1].Command, " ") == "/coredns -quiet"
			},
		},
		"nameservers of its own": {
			func(p *corev1.PodSpec) {
				p.DNSPolicy, p.DNSConfig = corev1.DNSNone, &corev1.PodDNSConfig{Nameservers: []string{"10.0.0.2"}}
			},
			func(p corev1.PodSpec) bool {
				return p.Containers[0].Image == usual().Image && p.DNSConfig.Nameservers[0] == "10.0.0.2"
			},
		},
		"one of our variables from elsewhere": {
			func(p *corev1.PodSpec) {
				p.Containers[0].Env = []corev1.EnvVar{{Name: "UPSTREAMS_EXCLUDE", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "status.hostIP"}}}}
			},
			func(p corev1.PodSpec) bool {
				return len(p.Containers[0].Env) == 1 && p.Containers[0].Env[0].Value == ""
			},
		},
		"another name for the container": {
			func(p *corev1.PodSpec) { p.Containers[0].Name = "dns" },
			func(p corev1.PodSpec) bool { return len(p.Containers) == 1 && p.DNSPolicy == corev1.DNSDefault },
		},
	} {
		pod := podsOf(t, read(t, k3s))[0]
		test.change(&pod.Spec)
		if got := admit(t, policiesFor(t, read(t, k3s), usual()), "pods", pod); !test.holds(got.Spec) {
			t.Errorf("with %s: %+v", name, got.Spec)
		}
	}
}

func TestOnlyTheTrialMatchesATrialPod(t *testing.T) {
	inForce := policiesFor(t, read(t, k3s), usual())[0]
	for _, isTrial := range []bool{false, true} {
		pod := podsOf(t, read(t, k3s))[0]
		if isTrial {
			pod.Labels[policy.TrialLabel] = "true"
		}
		byReal, byTrial := admit(t, policy.Set{inForce}, "pods", pod), admit(t, policy.Set{inForce.Trial()}, "pods", pod)
		if (byReal.Spec.DNSConfig != nil) == isTrial || (byTrial.Spec.DNSConfig != nil) != isTrial {
			t.Errorf("with the label %v, the policy gave %v and its trial %v", isTrial, byReal.Spec.DNSConfig, byTrial.Spec.DNSConfig)
		}
	}
}

func TestTheOnlyPodIsKeptUntilItsSuccessorIsReady(t *testing.T) {
	for _, test := range []struct {
		replicas           int32
		unavailable, surge string
		want               string // if it changes
	}{{1, "1", "25%", "0 25%"}, {1, "100%", "2", "0 2"}, {1, "25%", "0", "0 1"}, {1, "25%", "25%", ""}, {1, "0", "2", ""}, {2, "1", "25%", ""}} {
		var d appsv1.Deployment
		d.Spec.Template.Spec.Containers = []corev1.Container{{Name: "coredns"}}
		d.Namespace, d.Spec.Replicas, d.Spec.Strategy.Type = "kube-system", &test.replicas, appsv1.RollingUpdateDeploymentStrategyType
		d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.Parse(test.unavailable)), MaxSurge: new(intstr.Parse(test.surge))}
		got := admit(t, policiesFor(t, read(t, k3s), usual()), "deployments", &d)
		was, rolling := test.unavailable+" "+test.surge, got.Spec.Strategy.RollingUpdate
		now, saved := rolling.MaxUnavailable.String()+" "+rolling.MaxSurge.String(), got.Annotations[policy.StrategyAnnotation]
		if test.want != "" && (now != test.want || saved != was) || test.want == "" && (now != was || saved != "") {
			t.Errorf("%+v gave %s, and saved %q", test, now, saved)
		}
		d.Spec.Template.Spec.HostNetwork = true
		if got := admit(t, policiesFor(t, read(t, k3s), usual()), "deployments", &d); len(got.Annotations) > 0 {
			t.Errorf("%+v was changed, although its successor would wait for ever", test)
		}
	}
}
