package cluster

import (
	"encoding/json"
	"net/http"
	"path"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestARolloutGoesByTheStatusAndThePods(t *testing.T) {
	ago := func(d time.Duration) metav1.Time { return metav1.NewTime(time.Now().Add(-d)) }
	pod := func(revision string, age time.Duration, ready corev1.ConditionStatus) (p corev1.Pod) {
		p.Name, p.CreationTimestamp = revision, ago(age)
		p.Labels = map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: revision}
		p.OwnerReferences = []metav1.OwnerReference{{Name: "dns-" + revision, UID: "set", Controller: new(true)}}
		p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}
		return p
	}
	serving, starting, crashing := pod("new", time.Minute, "True"), pod("new", time.Minute, "False"), pod("old", time.Hour, "False")
	stopping, stranded := crashing, crashing
	stopping.DeletionTimestamp, stranded.DeletionTimestamp = new(ago(0)), new(ago(time.Minute))
	status := func(observed int64, all, updated, available int32) appsv1.DeploymentStatus {
		return appsv1.DeploymentStatus{ObservedGeneration: observed, Replicas: all, UpdatedReplicas: updated, AvailableReplicas: available}
	}
	for name, test := range map[string]struct {
		status   appsv1.DeploymentStatus
		pods     []corev1.Pod
		done     bool
		starting string
	}{
		"finished":                     {status(2, 1, 1, 1), []corev1.Pod{serving}, true, ""},
		"not seen by the controller":   {status(1, 1, 1, 1), []corev1.Pod{serving}, false, ""},
		"the status lags":              {status(2, 1, 1, 1), nil, false, ""},
		"an old pod is left":           {status(2, 2, 1, 1), []corev1.Pod{crashing, serving}, false, ""},
		"an old pod is stopping":       {status(2, 1, 1, 1), []corev1.Pod{stopping, serving}, false, ""},
		"its node is silent":           {status(2, 1, 1, 1), []corev1.Pod{stranded, serving}, true, ""},
		"only the new pod is to blame": {status(2, 2, 1, 0), []corev1.Pod{crashing, starting}, false, "new"},
		"there is no new pod yet":      {status(2, 1, 0, 0), []corev1.Pod{crashing}, false, ""},
	} {
		d := appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "dns", UID: "dns", Generation: 2}, Status: test.status}
		c := serve(t, func(w http.ResponseWriter, r *http.Request) {
			items := map[string]any{"deployments": []appsv1.Deployment{d}, "pods": test.pods}
			_ = json.NewEncoder(w).Encode(map[string]any{"items": items[path.Base(r.URL.Path)]})
		})
		r, err := c.Rollout(t.Context(), Workload{Kind: KindDeployment, ObjectMeta: d.ObjectMeta})
		var blamed []string
		for _, pod := range r.Starting {
			blamed = append(blamed, pod.Name)
		}
		if err != nil || r.Done() != test.done || strings.Join(blamed, " ") != test.starting {
			t.Errorf("%s: done is %v, and %q is starting: %v", name, r.Done(), blamed, err)
		}
	}
}

func TestARolloutTellsWhyNoPodIsMade(t *testing.T) {
	d := appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "dns", UID: "dns"}}
	d.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentReplicaFailure, Message: "exceeded quota"}}
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		items := map[string][]appsv1.Deployment{"deployments": {d}}
		_ = json.NewEncoder(w).Encode(map[string]any{"items": items[path.Base(r.URL.Path)]})
	})
	if r, err := c.Rollout(t.Context(), Workload{Kind: KindDeployment, ObjectMeta: d.ObjectMeta}); err != nil || r.Refused == nil || r.Refused.Error() != "exceeded quota" {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestARolloutFindsADaemonSetsNewPodBesideTheOldOne(t *testing.T) {
	d := appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: "agent", UID: "agent", Annotations: map[string]string{appsv1.DeprecatedTemplateGeneration: "2"}}}
	d.Status = appsv1.DaemonSetStatus{DesiredNumberScheduled: 1, CurrentNumberScheduled: 1, UpdatedNumberScheduled: 0}
	var pods []corev1.Pod
	for _, generation := range []string{"1", "2"} {
		pods = append(pods, corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Name: generation, Labels: map[string]string{"pod-template-generation": generation},
			OwnerReferences: []metav1.OwnerReference{{Name: d.Name, UID: d.UID, Controller: new(true)}},
		}})
	}
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		items := map[string]any{"daemonsets": []appsv1.DaemonSet{d}, "pods": pods}
		_ = json.NewEncoder(w).Encode(map[string]any{"items": items[path.Base(r.URL.Path)]})
	})
	if r, err := c.Rollout(t.Context(), Workload{Kind: KindDaemonSet, ObjectMeta: d.ObjectMeta}); err != nil || len(r.Starting) != 1 || r.Starting[0].Name != "2" {
		t.Errorf("got %+v, %v", r, err)
	}
}
