package manifest

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/corefile"
)

// Drop takes out what Patch added for the host files, the cluster's addresses, the /etc, the agent and the failover of old.
// A Patch with wanted must follow: it names the files in their order, and mounts
// what a dropped folder held.
func Drop(in *Stream, old, wanted Options) (*Stream, error) {
	if len(old.HostFiles)+len(old.ClusterDNS) == 0 && !old.MountEtc && old.NodeAgent == "" && !old.FailoverNXDOMAIN {
		return in, nil
	}
	return in.Edit(func(objects []*Object) error {
		found, err := find(in.Name(), objects)
		if err != nil {
			return err
		}
		given := (&patcher{Options: wanted}).given(found)
		gone := settings{exclude: without(spelled(old.ClusterDNS), given.exclude)}
		gone.failover = (&patcher{Options: old}).given(found).failover
		volumes := Options{MountEtc: old.MountEtc}.ownVolumes()
		for _, file := range old.HostFiles { // one by one, since they may come from several installs
			one := Options{HostFiles: []string{file}}
			gone.files, volumes = slices.Concat(gone.files, one.filesInPod(), given.files), append(volumes, one.ownVolumes()...)
		}
		for _, c := range found {
			if _, err := c.editCorefile(func(text string) (corefile.Result, error) {
				return corefile.Drop(text, gone.files, gone.exclude, gone.failover)
			}); err != nil {
				return err
			}
			have := c.settingsInEnvironment()
			if len(inBoth(have.files, gone.files)) > 0 {
				c.replaceVariable(api.FilesVariable, strings.Join(slices.Concat(given.files, without(have.files, gone.files)), ":"))
			}
			if len(inBoth(have.exclude, gone.exclude)) > 0 {
				c.replaceVariable(api.ExcludeVariable, strings.Join(without(have.exclude, gone.exclude), ","))
			}
			c.dropAgent(old.NodeAgent, wanted.NodeAgent)
			if len(inBoth(have.failover, gone.failover)) > 0 {
				c.replaceVariable(api.FailoverVariable, strings.Join(without(have.failover, gone.failover), ","))
			}
			unwanted := without(volumes, wanted.ownVolumes())
			deleteNamed(c.Workload.inTemplate("spec"), "volumes", unwanted...)
			deleteNamed(c.containerFields(), "volumeMounts", unwanted...)
		}
		return nil
	})
}

// ownVolumes names the volumes that only flags bring.
func (o Options) ownVolumes() (names []string) {
	mounts := o.hostFolders()
	for _, file := range o.RankedFiles() {
		mounts = append(mounts, hostFileMounts(file)...)
	}
	if o.MountEtc {
		mounts = append(mounts, etcFolder)
	}
	for _, mount := range mounts {
		names = append(names, mount.name)
	}
	return names
}

// replaceVariable changes a variable that is there, and removes it if nothing is left.
func (c CoreDNS) replaceVariable(name, value string) {
	if value == "" {
		deleteNamed(c.containerFields(), "env", name)
		return
	}
	entries, _ := c.containerFields()["env"].([]any)
	for i := range entries {
		if nameOf(entries[i]) == name {
			entries[i] = untyped(corev1.EnvVar{Name: name, Value: escapeDollars.Replace(value)})
		}
	}
}

func deleteNamed(fields map[string]any, list string, names ...string) {
	if items, ok := fields[list].([]any); ok {
		fields[list] = slices.DeleteFunc(items, func(item any) bool { return slices.Contains(names, nameOf(item)) })
	}
}

func nameOf(item any) string {
	fields, _ := item.(map[string]any)
	name, _ := fields["name"].(string)
	return name
}
