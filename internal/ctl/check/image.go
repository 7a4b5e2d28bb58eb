package check

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/term"
)

// listedImages is where kubelet cuts off the list of a node's images, largest first.
const listedImages = 50

func (s facts) copyArchives(instance cluster.Instance, description string, flags ...string) Fix {
	return s.install(instance, description, append([]string{"--image-archive", "FOLDER"}, flags...)...)
}

// serversWithoutImage finds those that were added or rebuilt since the archive was copied.
func (s facts) serversWithoutImage(instance cluster.Instance) []Finding {
	label, anywhere := instance.ImageLabel(), instance.Template.Spec.DeepCopy()
	delete(anywhere.NodeSelector, label)
	var lacking []string
	for _, node := range s.Nodes {
		if label != "" && node.Labels[label] == "" && cluster.IsServer(node) && cluster.ImportsArchives(&node) && cluster.MayRunOn(anywhere, &node) {
			lacking = append(lacking, node.Name)
		}
	}
	if len(lacking) == 0 {
		return nil
	}
	return []Finding{{
		Object:  instance.Live.String(),
		Problem: fmt.Sprintf("Its image %s comes from an archive, which these servers lack: %s.", instance.Image(), term.Some(lacking)),
		Cost:    "CoreDNS cannot run there. When the last node that has the image goes, no name resolves.",
		Fixes:   []Fix{s.copyArchives(instance, "Copy the archives to the servers")},
		Fault:   true,
	}}
}

// checkImage only warns where it goes by a node's list of images, which can be a minute old.
func checkImage(s facts) (findings []Finding) {
	for _, instance := range s.DNS.Instances {
		findings = append(findings, s.serversWithoutImage(instance)...)
		image := instance.Image()
		if !manifest.IsLocalImage(image) && instance.Template.Spec.Containers[instance.Container].ImagePullPolicy != corev1.PullNever {
			continue
		}
		var lacking []string
		for _, node := range s.Nodes {
			if cluster.MayRunOn(&instance.Template.Spec, &node) && s.lacks(&node, instance) {
				lacking = append(lacking, node.Name)
			}
		}
		if len(lacking) == 0 {
			continue
		}
		copyIt := Fix{"On each such node, as root, import the archive for its architecture", "ctr -n k8s.io images import ARCHIVE"}
		if owner, _ := instance.Owner(); owner == cluster.OwnerK3s { // which has a containerd of its own, and keeps only the images in its folder
			copyIt = s.copyArchives(instance, "Copy the archives to the servers and to each --agent", "--agent", "AGENT")
		}
		findings = append(findings, Finding{
			Object:  instance.Live.String(),
			Problem: fmt.Sprintf("No registry supplies its image %s, and it is not on %s.", image, term.Some(lacking)),
			Cost:    "A pod that is placed there never starts, so the next node drain can end DNS.",
			Fixes:   []Fix{copyIt, s.install(instance, "Use a registry", "--image", "IMAGE")},
		})
	}
	return findings
}

// lacks believes a pod, and the label of k3s install, before the node's list.
func (s facts) lacks(node *corev1.Node, instance cluster.Instance) bool {
	var failed bool
	for _, r := range s.Replicas {
		if r.Pod.Spec.NodeName == node.Name && r.Instance.Image() == instance.Image() {
			if r.Pod.Status.Phase == corev1.PodRunning {
				return false
			}
			failed = failed || r.Trouble.NoImage
		}
	}
	listed := slices.ContainsFunc(node.Status.Images, func(image corev1.ContainerImage) bool {
		// The runtime lists a short name with its default registry in front.
		return slices.ContainsFunc(image.Names, func(name string) bool { return strings.HasSuffix("/"+name, "/"+instance.Image()) })
	})
	listed = listed || node.Labels[instance.ImageLabel()] != ""
	return failed || !listed && len(node.Status.Images) < listedImages
}
