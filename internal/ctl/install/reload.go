package install

import (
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
	// defaultReload is the reload plugin's own interval.
	defaultReload = 30 * time.Second
	// kubeletSync is how long a kubelet that missed the annotation takes to refresh by itself.
	kubeletSync = 90 * time.Second
	// logLines is how far back a pod's log is read.
	logLines = 2000
)

func drains(instance cluster.Instance) bool {
	file, err := corefile.Parse(instance.Corefile)
	return err == nil && file.Drains()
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
func (in *Installer) loadedBy(ctx context.Context, r *replica) loadedCorefile {
	var saved loadedCorefile
	if json.Unmarshal([]byte(r.Pod.Annotations[refreshAnnotation]), &saved) == nil && in.reloaded(ctx, r.Replica, saved) != nil {
		return saved
	}
	for _, from := range []source{fromMetrics, fromLog} {
		if loaded, err := in.readLoaded(ctx, r.Replica, from); err == nil {
			loaded.Lameduck = drains(r.Instance)
			return loaded
		}
	}
	return loadedCorefile{Lameduck: drains(r.Instance)}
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

// reloading makes a move of the step drain, and waits until the pods that stay run its Corefile.
func (in *Installer) reloading(ctx context.Context, m Move, apply func() error) error {
	mark := func(r *replica) error {
		r.loaded.Time = time.Now()
		text, _ := json.Marshal(r.loaded)
		return in.Cluster.SetMetadata(ctx, cluster.KindPod, r.Pod.Name, "annotations", map[string]*string{refreshAnnotation: new(string(text))})
	}
	s, err := snapshot.Read(ctx, in.Cluster, snapshot.Pods)
	if err != nil {
		return err
	}
	var replicas []replica
	for _, r := range s.Ready() {
		replicas = append(replicas, replica{Replica: r})
	}
	if err := snapshot.ForEach(replicas, func(r *replica) error {
		r.loaded = in.loadedBy(ctx, r)
		return mark(r)
	}); err != nil {
		return err
	}
	if err := apply(); err != nil {
		return err
	}
	dns, err := in.Cluster.CoreDNS(ctx)
	if err != nil {
		return err
	}
	stale := slices.DeleteFunc(slices.Clone(replicas), func(r replica) bool {
		return reloadInterval(r.Instance.Corefile) == 0 || !slices.ContainsFunc(dns.Instances, func(now cluster.Instance) bool {
			return now.Workload.Ref() == r.Instance.Workload.Ref() && drains(now) != r.loaded.Lameduck
		})
	})
	if err := snapshot.ForEach(stale, mark); err != nil {
		return err
	}
	for _, r := range stale {
		if err := in.awaitReload(ctx, m, r); err != nil {
			return err
		}
	}
	return snapshot.ForEach(replicas, func(r *replica) error {
		return in.Cluster.SetMetadata(ctx, cluster.KindPod, r.Pod.Name, "annotations", map[string]*string{refreshAnnotation: nil})
	})
}

// awaitReload does not bar the way back, where no later step needs the reload.
func (in *Installer) awaitReload(ctx context.Context, m Move, r replica) error {
	pod, interval := r.Pod, reloadInterval(r.Instance.Corefile)
	what := fmt.Sprintf("%s to reload its Corefile (every %s)", pod.Name, interval)
	err := in.within(ctx, min(in.Timeout, 2*interval+kubeletSync), what, func(ctx context.Context) error {
		pods, err := in.Cluster.Pods(ctx, cluster.Query{Namespace: pod.Namespace, Fields: "metadata.name=" + pod.Name})
		if err != nil || len(pods) == 0 {
			return err
		}
		if pods[0].DeletionTimestamp != nil {
			return errors.New("it is stopping")
		}
		return in.reloaded(ctx, r.Replica, r.loaded)
	})
	switch {
	case err == nil, ctx.Err() != nil:
		return err
	case m.Action == Apply:
		return fmt.Errorf("%w\nTo do without this reload, set `lameduck 5s` in the Corefile's health block yourself, and restart CoreDNS", err)
	}
	in.Progress.Note(fmt.Sprintf("pod %s was not seen to reload its Corefile, so it may keep its lameduck until it is replaced", pod.Name))
	return nil
}

// reloadInterval is how often the reload plugin looks, but for its jitter. It is 0 without that plugin.
func reloadInterval(text string) (longest time.Duration) {
	file, err := corefile.Parse(text)
	if err != nil {
		return 0
	}
	for _, d := range file.Running("reload") {
		interval := defaultReload
		if len(d.Args) > 0 {
			if given, err := time.ParseDuration(d.Args[0].Text); err == nil {
				interval = given
			}
		}
		longest = max(longest, interval)
	}
	return longest
}
