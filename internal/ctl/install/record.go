package install

import (
	"slices"

	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/stored"
)

// Obsolete is what saved specs may have put in place, and wanted replaces.
func Obsolete(r stored.Record, wanted stored.Spec) (obsolete manifest.Options) {
	earlier := []manifest.Options{r.Options}
	if r.Pending != nil {
		earlier = append(earlier, r.Pending.Options, r.Pending.Obsolete)
	}
	for _, old := range earlier {
		if files := hostFiles(old); !slices.Equal(files, hostFiles(wanted.Options)) { // their order counts too
			obsolete.HostFiles = appendMissing(obsolete.HostFiles, files, nil)
		}
		obsolete.ClusterDNS = appendMissing(obsolete.ClusterDNS, old.ClusterDNS, wanted.Options.ClusterDNS)
		obsolete.MountEtc = obsolete.MountEtc || old.MountEtc && !wanted.Options.MountEtc
		if old.NodeAgent != "" && old.NodeAgent != wanted.Options.NodeAgent && obsolete.NodeAgent != manifest.OnlyAgent {
			obsolete.NodeAgent = old.NodeAgent
		}
		obsolete.NodeCache = obsolete.NodeCache || old.NodeCache && !wanted.Options.NodeCache
		obsolete.FailoverNXDOMAIN = obsolete.FailoverNXDOMAIN || old.FailoverNXDOMAIN && !wanted.Options.FailoverNXDOMAIN
	}
	if r.Pending != nil { // an earlier command may have changed their order
		obsolete.HostFiles = appendMissing(obsolete.HostFiles, r.Pending.Obsolete.HostFiles, nil)
	}
	return obsolete
}

func hostFiles(opts manifest.Options) []string {
	return slices.Concat(opts.HostFiles, opts.KubeletFiles)
}

func appendMissing[T comparable](list, more, except []T) []T {
	for _, item := range more {
		if !slices.Contains(list, item) && !slices.Contains(except, item) {
			list = append(list, item)
		}
	}
	return list
}

// Save gives the record as a move that Saves leaves it.
func (m Move) Save(r stored.Record) stored.Record {
	switch {
	case m.Action == Begin:
		pending := stored.Pending{Upgrade: m.Upgrade}
		if r.Pending != nil { // the way back stays that of the first attempt
			pending = *r.Pending
		}
		pending.Spec, pending.Obsolete, pending.Upgrade = m.Spec, m.Obsolete, pending.Upgrade && m.Upgrade
		r.Pending = &pending
	case m.Action == Commit:
		r.Spec, r.Changes, r.Pending = r.Pending.Spec, slices.Concat(r.Changes, r.Pending.Changes), nil
	case m.Action == Abandon && (m.Upgrade || len(r.Changes) > 0 || r.Policy && r.Options.Image != ""):
		r.Pending = nil
	default:
		return stored.Record{}
	}
	return r
}
