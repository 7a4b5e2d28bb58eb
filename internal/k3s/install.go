package k3s

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"

	"github.com/aymanbagabas/go-udiff"

	"example.com/coredns-upstreams/internal/cluster"
	"example.com/coredns-upstreams/internal/manifest"
	"example.com/coredns-upstreams/internal/rollout"
	"example.com/coredns-upstreams/internal/source"
)

// InstallRequest is what the user asks of Install.
type InstallRequest struct {
	rollout.Request
	From                       *From
	Archives                   *Archives
	AcceptBase, OverwriteEdits bool
}

// Install generates the manifest and takes its steps. Without a Cluster in runner it writes the last step at once.
func Install(ctx context.Context, runner *rollout.Runner, hosts Hosts, request InstallRequest) (Outcome, error) {
	needed := slices.Clone(rollout.SurveyPermissions)
	if request.Archives != nil {
		needed = append(needed, labelPermission)
	}
	w, err := begin(ctx, runner, hosts, request.DryRun, needed)
	if err != nil {
		return Outcome{}, err
	}
	defer w.close()
	if err := checkFolders(w.servers, request.From != nil, request.OverwriteEdits); err != nil {
		return Outcome{}, err
	}
	files, previous, err := w.prepare(ctx, request)
	if err != nil {
		return Outcome{}, err
	}
	final := files[manifest.Plugin]
	steps, err := w.copySteps(request.Archives, hosts.Dir)
	if err != nil {
		return Outcome{}, err
	}
	if request.DryRun {
		return Outcome{Diff: w.diffTo(ourName, final.body)}, nil
	}
	if w.Cluster == nil {
		return w.run(ctx, append(steps, rollout.Step{Name: string(final.Step), Take: func(context.Context) error { return w.writeAll(final, false) }}), nil)
	}

	w.TryName(ctx, request.Name)
	if err := w.SaveRecord(ctx, rollout.Record{K3s: true}); err != nil {
		return Outcome{}, err
	}
	// The cluster says where to begin, not the folders: a new server may have undone the install.
	for _, step := range manifest.Steps[slices.Index(manifest.Steps, w.reached()):] {
		next := w.to(files[step])
		if step == manifest.Plugin && w.reached() != manifest.Plugin {
			next = w.GuardPlugin(next)
		}
		steps = append(steps, next)
	}
	working := w.working(previous)
	return w.run(ctx, append(steps, w.Verify(request.Name)), func() []rollout.Step { return w.back(files, working) })
}

// begin checks what is quick to check, then logs in and locks, then reads the cluster.
func begin(ctx context.Context, runner *rollout.Runner, hosts Hosts, dryRun bool, needed []cluster.Permission) (w *walk, err error) {
	w = &walk{Runner: runner}
	if w.Cluster != nil && !dryRun {
		if err := w.Require(ctx, append(needed, cluster.AddOnPermission)...); err != nil {
			return nil, err
		}
	}
	if w.fleet, err = openFleet(ctx, hosts, !dryRun); err != nil || w.Cluster == nil {
		return w, err
	}
	if err := w.look(ctx); err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

// prepare generates the file of every step before any is written.
func (w *walk) prepare(ctx context.Context, request InstallRequest) (files map[manifest.Step]*Generated, previous *Generated, err error) {
	text, previous, err := chooseBase(w.servers, request.From, request.AcceptBase)
	if err != nil {
		return nil, nil, err
	}
	if w.Cluster != nil && !request.OverwriteEdits {
		if err := checkLiveCorefile(w.dns.Instances[0].Corefile, w.servers, previous); err != nil {
			return nil, nil, err
		}
	}
	recipe, err := w.recipe(ctx, text, previous, request)
	if err != nil {
		return nil, nil, err
	}
	final, err := recipe.render(manifest.Plugin) // first, since its errors have the overlays' own lines
	if err == nil {
		err = rollout.CheckRunsUpstreams(final)
	}
	if err != nil {
		return nil, nil, err
	}
	w.Progress.Note(final.Notes...)
	files = map[manifest.Step]*Generated{}
	for _, step := range manifest.Steps {
		if files[step], _, err = generate(recipe, step); err != nil {
			return nil, nil, err
		}
	}
	if previous != nil && previous.Recipe.Serial == recipe.Serial && !previous.edited() {
		files[previous.Step] = previous // byte for byte, whichever version wrote it
	}
	return files, previous, nil
}

func (w *walk) recipe(ctx context.Context, text string, previous *Generated, request InstallRequest) (Recipe, error) {
	var saved Recipe
	if previous != nil {
		saved = previous.Recipe
	}
	base, err := parseBase(baseName, text)
	if err != nil {
		return Recipe{}, err
	}
	recipe := Recipe{Serial: saved.Serial, Base: text, Options: rollout.Merge(request.Options, saved.Options)}
	if recipe.ClusterIP = cmp.Or(w.liveClusterIP(base), saved.ClusterIP, base.clusterIP); recipe.ClusterIP != base.clusterIP {
		w.Progress.Note("the Service keeps its clusterIP " + recipe.ClusterIP.String() + ", although " + baseName + " says " + base.clusterIP.String())
	}
	switch {
	case request.Archives != nil:
		recipe.Options.Image, recipe.NodeLabel = request.Archives.image, request.Archives.label()
	case recipe.Options.Image == "":
		return recipe, errors.New("name the image with --image or --image-archive")
	case recipe.Options.Image == saved.Options.Image:
		recipe.NodeLabel = saved.NodeLabel
	}
	survey, err := w.survey(ctx, recipe, previous != nil)
	if err != nil {
		return recipe, err
	}
	if recipe.Options, err = survey.Settle(recipe.Options); err != nil {
		return recipe, err
	}
	w.Progress.Table(survey.Table(recipe.Options))
	if !recipe.sameAs(saved) {
		recipe.Serial++
		if file := newest(w.servers); file != nil {
			recipe.Serial = max(recipe.Serial, file.Recipe.Serial+1)
		}
	}
	return recipe, nil
}

// survey adds the servers' resolver files to what the cluster tells.
func (w *walk) survey(ctx context.Context, recipe Recipe, installed bool) (survey rollout.Survey, err error) {
	survey = rollout.Survey{ClusterDNS: []netip.Addr{recipe.ClusterIP}, Installed: installed}
	if w.Cluster != nil {
		if survey, err = w.Survey(ctx, w.dns); err != nil {
			return survey, err
		}
	}
	for _, s := range w.servers {
		name, _ := nameIn(w.clusterNodes, s.machine)
		if i := slices.IndexFunc(survey.Nodes, func(n rollout.Node) bool { return n.Name == name }); i >= 0 {
			survey.Nodes[i].Read = s.nameservers
		} else if s.baseSum != "" { // otherwise k3s has not run there, and it may be no node at all
			survey.Nodes = append(survey.Nodes, rollout.Node{Name: s.String(), ResolvConf: s.kubeletFile(), Read: s.nameservers})
		}
	}
	return survey, nil
}

// kubeletFile is what k3s gives kubelet unless it was started with --resolv-conf.
func (n *node) kubeletFile() string {
	for _, file := range []string{"/etc/resolv.conf", "/run/systemd/resolve/resolv.conf"} {
		addrs := n.nameservers(file)
		if len(addrs) > 0 && !slices.ContainsFunc(addrs, func(addr netip.Addr) bool { return source.Classify(addr) != source.Usable }) {
			return file
		}
	}
	return ""
}

// working is the file to return to if an upgrade fails. It is nil for a first install.
func (w *walk) working(previous *Generated) *Generated {
	files := recipes(w.servers)
	if i := slices.IndexFunc(files, func(file *Generated) bool { return file.Step == manifest.Plugin }); i >= 0 {
		return files[i]
	}
	return previous
}

func (w *walk) back(files map[manifest.Step]*Generated, working *Generated) (steps []rollout.Step) {
	last := w.written[len(w.written)-1]
	if w.reached() == manifest.Plugin {
		if working == nil || working.sum() == last.sum() {
			return nil
		}
		return []rollout.Step{w.to(working)}
	}
	for _, step := range slices.Backward(manifest.Steps[:slices.Index(manifest.Steps, last.Step)]) {
		steps = append(steps, w.to(files[step]))
	}
	return append(steps, w.toStock())
}

// diffTo shows the change for the first server that has one.
func (w *walk) diffTo(name, wanted string) string {
	for _, s := range w.servers {
		oldName, old := baseName, s.base
		if s.ours != nil {
			oldName, old = ourName, s.ours.body
		}
		if diff := udiff.Unified(s.String()+": "+oldName, s.String()+": "+name, old, wanted); diff != "" {
			return diff
		}
	}
	return ""
}
