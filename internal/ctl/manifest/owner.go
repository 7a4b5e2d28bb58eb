package manifest

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// AddOnManager names the add-on manager that keeps an object as its manifest says, or is empty. Its label
// alone proves nothing: kubespray's and RKE2's manifests carry that without one.
func AddOnManager(o metav1.Object) string {
	switch labels, annotations := o.GetLabels(), o.GetAnnotations(); {
	case labels["addonmanager.kubernetes.io/mode"] != "Reconcile":
		return ""
	case labels["kubernetes.azure.com/managedby"] == "aks":
		return "AKS's add-on manager"
	case annotations["components.gke.io/layer"] != "":
		return "GKE's add-on manager"
	}
	return ""
}

// noteOwner knows an object whose changes the platform will undo.
func (p *patcher) noteOwner(o *Object) {
	const advice = "change it there, or use the image with the tag VERSION-auto if the image is all that you can set"
	if p.ForPolicy {
		return
	}
	if manager := AddOnManager(o); manager != "" {
		p.notef(o, "%s will put its own manifest back; %s", manager, advice)
	}
	for _, owner := range o.GetOwnerReferences() {
		p.notef(o, "%s %s owns it, and its operator will put its own manifest back; %s", owner.Kind, owner.Name, advice)
	}
}
