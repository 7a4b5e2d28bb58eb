package check

import (
	"slices"

	"example.com/coredns-upstreams/internal/ctl/check/cause"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/policy"
	"example.com/coredns-upstreams/internal/ctl/shell"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

func (s facts) kubectl(args ...string) string {
	return s.Target.Kubectl(s.Target.Namespace, args...)
}

// lookup is the fix that is made on a resolver, which no command of ours can reach.
func (s facts) lookup(description string) Fix {
	return Fix{description + ". To see what each resolver says", s.Target.Upstreamsctl("lookup", "NAME")}
}

// restart warns where it would leave the cluster without DNS.
func (s facts) restart(r snapshot.Replica, description string) Fix {
	if s.mayStopAll(r.Instance) {
		description += " (fix the finding rollout first, or DNS is down meanwhile)"
	}
	return Fix{description, s.kubectl("rollout", "restart", r.Instance.Live.String())}
}

// install is the fix that installs, or installs again with more flags, in the way that lasts on
// this cluster.
func (s facts) install(instance cluster.Instance, description string, flags ...string) Fix {
	owner, _ := instance.Owner()
	byPolicy := s.ByPolicy() || s.DNS.Policies.Version != "" && !s.wasInstalled(instance)
	if byPolicy {
		owner = cluster.OwnerNobody
	}
	if (!s.installed() || owner == cluster.OwnerHelm) && !slices.Contains(flags, "--image") && !slices.Contains(flags, "--image-archive") { // nothing has saved the image
		image := "IMAGE"
		if s.hasPlugin(instance) {
			image = instance.Image()
		}
		flags = append([]string{"--image", image}, flags...)
	}
	where := s.Target.OwnFlags()
	switch {
	case instance.Policy != nil && instance.Policy.Annotations[policy.InstallAnnotation] == "":
		return Fix{description + ", by printing your policy anew and restarting CoreDNS, as in docs/gitops.md",
			shell.Join(slices.Concat([]string{"upstreamsctl", "patch", "MANIFESTS", "-o", "policy"}, flags)...)}
	case owner == cluster.OwnerK3s:
		return Fix{description + ", with an --ssh for each k3s server", shell.Join(slices.Concat([]string{"upstreamsctl", "k3s", "install", "--ssh", "SERVER"}, where, flags)...)}
	case owner == cluster.OwnerHelm:
		if instance.Template.Spec.DNSConfig == nil && !slices.Contains(flags, "--nameserver") {
			flags = append(flags, "--resolv-conf", "FILE")
		}
		return s.byValues(instance, description, flags...)
	default:
		if !byPolicy && s.DNS.FromManifests(instance) {
			description += " (" + cluster.SyncNote + ")"
		}
		return Fix{description, shell.Join(slices.Concat([]string{"upstreamsctl", "install"}, where, flags)...)}
	}
}

// Installer spells the fixes of lookup that are a flag of install.
func Installer(s *snapshot.Snapshot) cause.Installer {
	return func(description, flag string) string {
		fix := facts{Snapshot: s}.install(s.DNS.Instances[0], description, flag)
		return fix.Description + ": `" + fix.Command + "`."
	}
}

// byValues is a fix to a CoreDNS that comes from a chart. It takes the flags of patch.
func (s facts) byValues(instance cluster.Instance, description string, flags ...string) Fix {
	release, form, then := instance.Live.Annotations[cluster.HelmRelease], "helm-values", ", by giving these values to helm upgrade, as in docs/helm.md"
	if release == "rke2-coredns" {
		form, then = "rke2", ", by putting this in the servers' manifests folder, as in docs/helm.md"
	}
	rendered := shell.Join(slices.Concat([]string{"helm", "get", "manifest", release, "-n", s.Target.Namespace}, s.Target.Flags("--kube-context"))...)
	if release == "" { // another tool, such as Argo CD, has rendered the chart
		rendered, then = "helm template RELEASE CHART -f VALUES", ", by adding these values to the chart's, as in docs/helm.md"
	}
	return Fix{description + then, shell.Pipe(rendered, shell.Join(slices.Concat([]string{"upstreamsctl", "patch", "-o", form}, flags)...))}
}

// byKubectl is a fix to CoreDNS's own objects, with a warning where it will not last.
func byKubectl(instance cluster.Instance, description, command string) Fix {
	switch owner, _ := instance.Owner(); owner {
	case cluster.OwnerK3s:
		description += " (k3s undoes this at its next start, unless `upstreamsctl k3s install` makes the change)"
	case cluster.OwnerHelm:
		description += " (put the same in the release's values, or the next helm upgrade undoes it or fails with a conflict)"
	case cluster.OwnerNobody:
	}
	return Fix{description, command}
}

func configMapOf(instance cluster.Instance) string {
	return "configmap/" + instance.ConfigMap.GetName()
}
