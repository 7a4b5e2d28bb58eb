package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"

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

		write := printExplanation
		if *format == formatJSON {
			write = printExplanationJSON
		}
		if err := write(cmd.OutOrStdout(), files, statuses); err != nil {
			return err
		}
		return reportFileProblems(cmd.ErrOrStderr(), files, named)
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

func printExplanationJSON(w io.Writer, files []resolvers.File, statuses []health.Status) error {
	type sourceJSON struct {
		Path  string          `json:"path"`
		State resolvers.State `json:"state"`
	}
	type candidateJSON struct {
		Address string     `json:"address"`
		Source  string     `json:"source"`
		Line    int        `json:"line"`
		State   api.State  `json:"state"`
		Reason  api.Reason `json:"reason"`
	}
	report := struct {
		Sources    []sourceJSON    `json:"sources"`
		Candidates []candidateJSON `json:"candidates"`
	}{make([]sourceJSON, len(files)), make([]candidateJSON, len(statuses))}
	for i, file := range files {
		report.Sources[i] = sourceJSON{file.Path, file.State}
	}
	for i, status := range statuses {
		report.Candidates[i] = candidateJSON{status.Text, status.Source, status.Line, status.State, status.Reason}
	}
	return printJSON(w, report)
}

var reasonInWords = map[api.Reason]string{
	api.BeyondCount:                   "takes over when an active one fails",
	api.LaterSource:                   "takes over when all of an earlier file are down",
	api.Reason(resolvers.Loopback):    "loopback: in a pod, the pod itself",
	api.Reason(resolvers.Unspecified): "unspecified: no server is there",
	api.Reason(resolvers.Multicast):   "multicast: no server is there",
	api.Reason(resolvers.LinkLocal):   "link-local: a pod is not on that link",
	api.Reason(resolvers.Duplicate):   "duplicate: listed above",
	api.Reason(resolvers.Invalid):     "invalid: not an IP address",
}

func printExplanation(w io.Writer, files []resolvers.File, statuses []health.Status) error {
	sources := term.NewTable("FILE", "STATE")
	for _, file := range files {
		colours := map[resolvers.State]term.Colour{resolvers.Missing: term.Dim, resolvers.Unreadable: term.Red, resolvers.Stale: term.Yellow}
		sources.Row(colours[file.State], file.Path, string(file.State))
	}
	if err := sources.Print(w); err != nil {
		return err
	}

	// Kubelet reads one file, and installers point it at the first that a pod can use.
	leader := slices.IndexFunc(statuses, func(s health.Status) bool { return s.State == api.Active })
	servers := term.NewTable("SERVER", "STATE", "KUBELET", "FROM", "WHY")
	seenByKubelet := 0
	for _, status := range statuses {
		kubelet := "-"
		if status.Source == statuses[max(leader, 0)].Source {
			kubelet = "keeps"
			if seenByKubelet++; seenByKubelet > resolvconf.LibcLimit {
				kubelet = "DROPS"
			}
		}
		colours := map[api.State]term.Colour{api.Active: term.Green, api.Skipped: term.Dim}
		from := status.Source + ":" + strconv.Itoa(status.Line)
		why := reasonInWords[status.Reason]
		if status.Reason == api.LaterSource && !status.StandsIn {
			why = "not used while an earlier file lists a server"
		}
		servers.Row(colours[status.State], status.Text, string(status.State), kubelet, from, why)
	}
	if len(statuses) > 0 {
		fmt.Fprintln(w)
		if err := servers.Print(w); err != nil {
			return err
		}
	}

	if leader < 0 {
		fmt.Fprintln(w, "\n"+term.Paint(w, term.Red, "These files name no server that a pod can use."))
	}
	if seenByKubelet > resolvconf.LibcLimit {
		fmt.Fprintf(w, "\nGiven %s, kubelet keeps %d of its %d servers and warns with DNSConfigForming.\n",
			printable.Text(statuses[max(leader, 0)].Source), resolvconf.LibcLimit, seenByKubelet)
	}
	return nil
}
