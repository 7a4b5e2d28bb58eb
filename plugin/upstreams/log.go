package upstreams

import (
	"fmt"
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/printable"
	"example.com/coredns-upstreams/internal/resolvers"
	"example.com/coredns-upstreams/internal/server/health"
)

// maxLoggedProblems keeps a file that is no resolver file at all from flooding the log.
const maxLoggedProblems = 20

// choice is what the log says of the servers.
type choice struct {
	statuses        []health.Status
	active, looping []string
	source          string
	open            bool // a loop check may yet change it
}

func newChoice(statuses []health.Status) *choice {
	c := &choice{statuses: statuses}
	for _, status := range statuses {
		switch {
		case status.State == api.Active:
			c.active, c.source = append(c.active, status.Addr.String()), status.Source
		case status.State == api.Looping:
			c.looping = append(c.looping, status.Addr.String())
		case status.Reason == api.Unchecked:
			c.open = true
		}
	}
	return c
}

func (c *choice) equal(other *choice) bool {
	return slices.Equal(c.active, other.active) && slices.Equal(c.looping, other.looping)
}

// isNews reports whether a server has come into use, gone out of it or begun to loop. At first, one that is down is news.
func isNews(status health.Status, before *choice) bool {
	switch addr := status.Addr.String(); {
	case before == nil:
		return status.State == api.Down || status.State == api.Looping
	case status.State == api.Looping:
		return !slices.Contains(before.looping, addr)
	default:
		return status.State != api.Skipped && (status.State == api.Active) != slices.Contains(before.active, addr)
	}
}

func logChoice(zone string, before, now *choice, unlogged int) {
	line, trouble := "no server is active", len(now.active) == 0
	if len(now.active) > 0 {
		line = fmt.Sprintf("using %s from %s", strings.Join(now.active, ", "), now.source)
	}
	var reasons []string
	for _, status := range now.statuses {
		if !isNews(status, before) {
			continue
		}
		reason := fmt.Sprintf("%s is now %s", status.Addr, status.State)
		if status.Reason != "" {
			reason += fmt.Sprintf(" (%s)", status.Reason)
		}
		reasons = append(reasons, reason)
		trouble = trouble || status.State == api.Looping || status.State == api.Down && status.Reason != api.NoRoute
	}
	if len(reasons) == 0 && before != nil {
		reasons = append(reasons, "the files have changed")
	}
	if len(reasons) > 0 {
		line += ": " + strings.Join(reasons, ", ")
	}
	if unlogged > 0 {
		line += fmt.Sprintf(" (after %d changes that were not logged)", unlogged)
	}
	if trouble {
		log.Warningf("zone %s: %s", zone, printable.Text(line))
	} else {
		log.Infof("zone %s: %s", zone, printable.Text(line))
	}
}

// logFiles reports what is new about each file. That one of the default files is missing or empty
// from the start is normal, and left to the metrics.
func logFiles(zone string, named []string, before, after []resolvers.File) {
	for _, file := range after {
		old := resolvers.File{State: resolvers.Read}
		if i := slices.IndexFunc(before, func(f resolvers.File) bool { return f.Path == file.Path }); i >= 0 {
			old = before[i]
		} else if !slices.Contains(named, file.Path) && (file.State == resolvers.Missing || file.State == resolvers.Empty) {
			old.State = file.State
		}
		where := fmt.Sprintf("zone %s: %s", zone, printable.Text(file.Path))
		switch {
		case file.State == old.State && file.Cause == old.Cause:
		case file.State == resolvers.Read:
			log.Infof("%s is read", where)
		case file.State == resolvers.Unreadable:
			log.Warningf("%s is unreadable: %s", where, file.Cause)
		case file.State == resolvers.Stale:
			log.Warningf("%s is stale: the node has replaced or renamed it, and this mount shows the old one until the container restarts", where)
		default:
			log.Warningf("%s is %s", where, file.State)
		}
		for _, problem := range file.Problems[:min(len(file.Problems), maxLoggedProblems)] {
			if !slices.Contains(old.Problems, problem) {
				log.Warningf("%s:%d: %s", where, problem.Line, problem.Cause)
			}
		}
	}
}
