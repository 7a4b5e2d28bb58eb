// Command upstreamsctl puts the upstreams plugin into a cluster and tells how it is doing.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"example.com/coredns-upstreams/internal/printable"
	"example.com/coredns-upstreams/internal/version"
)

const (
	exitFine    = 0
	exitFailure = 1
	exitUsage   = 2
)

// errFindings ends a command with exit status 1 when its report has already said why.
var errFindings = errors.New("findings")

// usageError is a mistake on the command line that only the command itself can see.
type usageError struct{ error }

func usageErrorf(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// endOnSignal is the PreRun of a command that has nothing to roll back, and never looks at its context.
func endOnSignal(*cobra.Command, []string) { signal.Reset(os.Interrupt, syscall.SIGTERM) }

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "upstreamsctl",
		Short: "Make a cluster's CoreDNS follow the resolvers of its nodes",
		Example: `  upstreamsctl doctor                          # what is wrong with cluster DNS
  upstreamsctl install --image REF --dry-run   # what an install would change
  upstreamsctl status                          # which resolvers each replica uses
  upstreamsctl lookup db.corp.example          # why a name fails`,
		Version:       version.Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		newExplainCommand(),
		newPatchCommand(),
		newPinCommand(),
		newUnpinCommand(),
		newPostRenderCommand(),
		newInstallCommand(),
		newUninstallCommand(),
		newK3sCommand(),
		newVerifyCommand(),
		newStatusCommand(),
		newDoctorCommand(),
		newLookupCommand(),
		newVersionCommand(),
	)
	return root
}

func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRootCommand()
	root.SetArgs(joinNodeAgentMode(args))
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)

	// Whatever fails before a command starts is cobra refusing the command line.
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		started = err == nil
		return err
	}

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitFine
	}
	if errors.Is(err, errFindings) {
		return exitFailure
	}
	fmt.Fprintln(stderr, "upstreamsctl:", printableLines(strings.TrimSpace(err.Error())))
	if !started || errors.As(err, new(usageError)) {
		fmt.Fprintf(stderr, "See '%s --help'.\n", cmd.CommandPath())
		return exitUsage
	}
	return exitFailure
}

// printableLines keeps foreign text from acting on a terminal, and keeps its lines.
func printableLines(text string) string {
	lines := strings.Split(strings.ReplaceAll(text, "\t", "  "), "\n")
	for i, line := range lines {
		lines[i] = printable.Text(line)
	}
	return strings.Join(lines, "\n")
}
