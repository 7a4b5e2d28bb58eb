package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/ctl/term"
	"example.com/coredns-upstreams/internal/printable"
	"example.com/coredns-upstreams/internal/resolvers"
	"example.com/coredns-upstreams/internal/resolvers/resolvconf"
	"example.com/coredns-upstreams/internal/server/health"
)

func newExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain [FILE...]",
		Short: "Show which of a node's resolvers a pod would use, and why",
		Long: `Show which of a node's resolvers the plugin would use in a pod if all of them worked, which it
would skip and why, and which kubelet would drop. Nothing is sent.

Without FILE, the node's usual resolver files are read; among FILEs, "auto" stands for those.
The exit status is 1 when a FILE is missing, or any file cannot be read.`,
		Example: `  upstreamsctl explain
  upstreamsctl explain --host-root /mnt/node1
  upstreamsctl explain resolv.conf -o json`,
	}
	format := addReportFlag(cmd)
	hostRoot := cmd.Flags().String("host-root", resolvers.DefaultHostRoot(), "the `folder` where the node's files are")
	cmd.RunE = func(cmd *cobra.Command, named []string) error {
		if info, err := os.Stat(*hostRoot); err != nil || !info.IsDir() {
			return usageErrorf("--host-root %s is not a folder", *hostRoot)
		}
		var files []resolvers.File
		for _, location := range resolvers.Locate(named, *hostRoot) {
			files = append(files, location.Load())
		}
		files = new(resolvers.Copies).Order(files, "")
		statuses := health.Preview(resolvers.Rules{Port: resolvers.DefaultPort, Named: named}.Rank(files), resolvers.DefaultCount)

		err := format.show(cmd, outcome{report: explain(files, statuses)})
		return cmp.Or(err, reportFileProblems(cmd.ErrOrStderr(), files, named))
	}
	return cmd
}

func reportFileProblems(w io.Writer, files []resolvers.File, named []string) error {
	var err error
	for _, file := range files {
		path := printable.Text(file.Path)
		for _, problem := range file.Problems {
			fmt.Fprintf(w, "%s:%d: %s\n", path, problem.Line, problem.Cause)
		}
		if file.State == resolvers.Missing && slices.Contains(named, file.Path) {
			file.Cause = "no such file"
		}
		if file.Cause != "" {
			fmt.Fprintf(w, "%s: %s\n", path, file.Cause)
			err = errFindings
		}
	}
	return err
}

type explanation struct {
	Sources    []source    `json:"sources"`
	Candidates []candidate `json:"candidates"`
}

type source struct {
	Path  string          `json:"path"`
	State resolvers.State `json:"state"`
}

type candidate struct {
	Address  string     `json:"address"`
	Source   string     `json:"source"`
	Line     int        `json:"line"`
	State    api.State  `json:"state"`
	Reason   api.Reason `json:"reason"`
	standsIn bool
}

func explain(files []resolvers.File, statuses []health.Status) explanation {
	e := explanation{[]source{}, []candidate{}}
	for _, file := range files {
		e.Sources = append(e.Sources, source{file.Path, file.State})
	}
	for _, s := range statuses {
		e.Candidates = append(e.Candidates, candidate{s.Text, s.Source, s.Line, s.State, s.Reason, s.StandsIn})
	}
	return e
}

func (c candidate) why() string {
	switch {
	case c.Reason == api.BeyondCount:
		return "takes over when an active one fails"
	case c.Reason == api.LaterSource && c.standsIn:
		return "takes over when all of an earlier file are down"
	case c.Reason == api.LaterSource:
		return "not used while an earlier file lists a server"
	default:
		return string(c.Reason)
	}
}

func (e explanation) Print(w io.Writer) error {
	sources := term.NewTable("FILE", "STATE")
	for _, file := range e.Sources {
		colours := map[resolvers.State]term.Colour{resolvers.Missing: term.Dim, resolvers.Unreadable: term.Red, resolvers.Stale: term.Yellow}
		sources.Row(colours[file.State], file.Path, string(file.State))
	}
	if err := sources.Print(w); err != nil {
		return err
	}

	// Kubelet reads one file, and installers point it at the first that a pod can use.
	leader := slices.IndexFunc(e.Candidates, func(c candidate) bool { return c.State == api.Active })
	servers := term.NewTable("SERVER", "STATE", "KUBELET", "FROM", "WHY")
	seenByKubelet := 0
	for _, c := range e.Candidates {
		kubelet := "-"
		if c.Source == e.Candidates[max(leader, 0)].Source {
			kubelet = "keeps"
			if seenByKubelet++; seenByKubelet > resolvconf.LibcLimit {
				kubelet = "DROPS"
			}
		}
		colours := map[api.State]term.Colour{api.Active: term.Green, api.Skipped: term.Dim}
		servers.Row(colours[c.State], c.Address, string(c.State), kubelet, fmt.Sprintf("%s:%d", c.Source, c.Line), c.why())
	}
	fmt.Fprintln(w)
	err := servers.Print(w)
	if leader < 0 {
		fmt.Fprintln(w, "\n"+term.Paint(w, term.Red, "These files name no server that a pod can use."))
	}
	if seenByKubelet > resolvconf.LibcLimit {
		fmt.Fprintf(w, "\nGiven %s, kubelet keeps %d of its %d servers and warns with DNSConfigForming.\n",
			printable.Text(e.Candidates[max(leader, 0)].Source), resolvconf.LibcLimit, seenByKubelet)
	}
	return err
}
