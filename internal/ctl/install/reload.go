package install

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"example.com/coredns-upstreams/internal/corefile"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

const (
	// refreshAnnotation holds a pod's loadedCorefile until it has reloaded, so that a later command can
	// finish the wait. Any change to a pod also makes kubelet refresh its ConfigMaps.
	refreshAnnotation = "coredns-upstreams/refresh"
	// logLines is how far back a pod's log is read.
	logLines = 2000
)

// corefileOf says whether an instance's Corefile has a lameduck, and whether pods would reload it.
func corefileOf(instance cluster.Instance) (drains, reloads bool) {
	file, err := corefile.Parse(instance.Corefile)
	return err == nil && file.Drains(), err == nil && len(file.Running("reload")) > 0
}

// source is where a pod shows which Corefile it runs. It is empty if it shows that nowhere.
type source string

const (
	fromMetrics source = "metrics"
	fromLog     source = "log"
)

// loadedCorefile is what a pod runs. The hash covers imported files, so only its change tells anything.
type loadedCorefile struct {
	Lameduck bool      `json:"lameduck"`
	Source   source    `json:"source"`
	Hash     string    `json:"hash"`
	Failures int       `json:"failures"`
	Time     time.Time `json:"time"`
}

// replica is a ready pod, and what it ran before a move.
type replica struct {
	snapshot.Replica
	loaded loadedCorefile
}

var loggedHash = regexp.MustCompile(`(?m)^\[INFO\] plugin/reload: Running configuration \w+ = (\w+)`)

func (in *Installer) readLoaded(ctx context.Context, r snapshot.Replica, from source) (loadedCorefile, error) {
	loaded := loadedCorefile{Source: from}
	if from == fromLog {
		log, err := in.Cluster.Log(ctx, r.Pod, r.Pod.Spec.Containers[r.Instance.Container].Name, logLines)
		for _, match := range loggedHash.FindAllStringSubmatch(log, -1) {
			loaded.Hash = match[1]
		}
		return loaded, err
	}
	told, err := r.ReadState(ctx, in.Cluster)
	loaded.Hash, loaded.Failures = told.CorefileHash, told.FailedReloads
	return loaded, err
}

// loadedBy takes a pod to run its ConfigMap's Corefile, unless an earlier command was still waiting for that.
func (in *Installer) loadedBy(ctx context.Context, r snapshot.Replica) (loaded loadedCorefile) {
	if json.Unmarshal([]byte(r.Pod.Annotations[refreshAnnotation]), &loaded) == nil && in.reloaded(ctx, r, loaded) != nil {
		return loaded
	}
	loaded, err := in.readLoaded(ctx, r, fromMetrics)
	if err != nil {
		loaded, err = in.readLoaded(ctx, r, fromLog)
	}
	if loaded.Lameduck, _ = corefileOf(r.Instance); err != nil {
		loaded.Source = ""
	}
	return loaded
}

// reloaded is nil only with proof that the pod runs another Corefile than before.
func (in *Installer) reloaded(ctx context.Context, r snapshot.Replica, before loadedCorefile) error {
	pod := r.Pod
	if before.Source == "" {
		return PermanentError{fmt.Errorf("neither the metrics nor the log of pod %s can be read, so nothing shows that it has reloaded its Corefile", pod.Name)}
	}
	switch now, err := in.readLoaded(ctx, r, before.Source); {
	case err != nil:
		return err
	case now.Failures > before.Failures:
		return PermanentError{fmt.Errorf("pod %s could not load the new Corefile; its log says why", pod.Name)}
	case now.Hash == before.Hash || now.Hash == "":
		return errors.New("it still runs the old one")
	}
	return nil
}

// reloading makes a move of the step drain, and waits until the pods run its Corefile. The way back waits
// too, or the next install would take that reload for its own; but nothing bars it.
func (in *Installer) reloading(ctx context.Context, m Move, apply func() error) error {
	s, err := snapshot.Read(ctx, in.Cluster, snapshot.Pods)
	if err != nil {
		return err
	}
	var replicas []replica
	for _, r := range s.Ready() {
		replicas = append(replicas, replica{Replica: r})
	}
	annotate := func(r *replica, value *string) error {
		return in.Cluster.SetMetadata(ctx, cluster.KindPod, r.Pod.Name, "annotations", map[string]*string{refreshAnnotation: value})
	}
	mark := func(r *replica) error {
		r.loaded.Time = time.Now()
		text, _ := json.Marshal(r.loaded)
		return annotate(r, new(string(text)))
	}
	if err := snapshot.ForEach(replicas, func(r *replica) error {
		r.loaded = in.loadedBy(ctx, r.Replica)
		return mark(r)
	}); err != nil {
		return err
	}
	if err := apply(); err != nil {
		return err
	}
	dns, err := in.Cluster.CoreDNS(ctx)
	if err = cmp.Or(err, snapshot.ForEach(replicas, mark)); err != nil { // this mark is for kubelet
		return err
	}
	for _, r := range replicas {
		switch err := in.awaitReload(ctx, dns, r); {
		case err == nil:
		case m.Action == Apply || ctx.Err() != nil:
			return fmt.Errorf("%w\nTo do without this reload, set `lameduck 5s` in the Corefile's health block yourself, and restart CoreDNS", err)
		default:
			in.Progress.Note(fmt.Sprintf("pod %s was not seen to reload its Corefile, so it may keep its lameduck until it is replaced", r.Pod.Name))
		}
	}
	return snapshot.ForEach(replicas, func(r *replica) error { return annotate(r, nil) })
}

// awaitReload wants nothing of a pod whose lameduck is as its Corefile now says, or that has gone.
func (in *Installer) awaitReload(ctx context.Context, dns cluster.DNS, r replica) error {
	if !slices.ContainsFunc(dns.Instances, func(now cluster.Instance) bool {
		drains, reloads := corefileOf(now)
		return now.Workload.Ref() == r.Instance.Workload.Ref() && reloads && drains != r.loaded.Lameduck
	}) {
		return nil
	}
	return in.Until(ctx, r.Pod.Name+" to reload its Corefile", func(ctx context.Context) error {
		pods, err := in.Cluster.Pods(ctx, cluster.Query{Namespace: r.Pod.Namespace, Fields: "metadata.name=" + r.Pod.Name})
		if err != nil || len(pods) == 0 {
			return err
		}
		return in.reloaded(ctx, r.Replica, r.loaded)
	})
}
