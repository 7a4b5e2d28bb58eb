package main

import (
	"bytes"
	"io"
	"os"

	"github.com/spf13/cobra"

	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/term"
)

// manifestOutput says how a change to manifests is printed.
type manifestOutput struct {
	form   manifest.Form
	object string
	diff   bool
	// spell gives the forms that only this command has.
	spell func(before, after *manifest.Stream) (string, error)
}

func addManifestOutput(cmd *cobra.Command, more ...manifest.Form) *manifestOutput {
	o := &manifestOutput{form: manifest.AsManifests}
	addChoice(cmd, &o.form, "output", "o", "the `form` to print", append([]manifest.Form{manifest.AsManifests, manifest.AsPatches}, more...)...)
	cmd.Flags().StringVar(&o.object, "object", "", "with -o strategic, print only the patch for this `kind/name`, as kubectl patch needs")
	cmd.Flags().BoolVar(&o.diff, "diff", false, "print a unified diff")
	cmd.MarkFlagsMutuallyExclusive("output", "diff")
	return o
}

// run reads the command's input and prints the change to it. A failure prints nothing.
func (o *manifestOutput) run(cmd *cobra.Command, args []string, change func(*manifest.Stream) (manifest.Result, error)) error {
	if o.object != "" && o.form != manifest.AsPatches {
		return usageErrorf("--object needs -o strategic")
	}
	before, err := readInput(cmd, args)
	if err != nil {
		return err
	}
	after, err := change(before)
	if err != nil {
		return err
	}
	text, err := o.render(before, after.Stream)
	if err != nil {
		return err
	}
	if bytes.Equal(before.Bytes(), after.Bytes()) && o.form != manifest.AsPolicy {
		after.Notes = append(after.Notes, before.Name()+" is up to date")
	}
	printNotes(cmd, after.Notes)
	_, err = io.WriteString(cmd.OutOrStdout(), text)
	return err
}

func readInput(cmd *cobra.Command, args []string) (*manifest.Stream, error) {
	if len(args) > 0 && args[0] != "-" {
		return readManifests(args[0])
	}
	if stdin, ok := cmd.InOrStdin().(*os.File); ok && len(args) == 0 && term.IsTerminal(stdin) {
		return nil, usageErrorf("name a file of manifests, or pipe them in")
	}
	input, err := io.ReadAll(io.LimitReader(cmd.InOrStdin(), manifest.MaxSize+1))
	if err != nil {
		return nil, err
	}
	return manifest.Parse(manifest.Stdin, input)
}

func readManifests(name string) (*manifest.Stream, error) {
	input, err := readUpTo(name, manifest.MaxSize+1)
	if err != nil {
		return nil, err
	}
	return manifest.Parse(name, input)
}

func (o *manifestOutput) render(before, after *manifest.Stream) (string, error) {
	switch {
	case o.diff:
		return manifest.Diff(before, after), nil
	case o.form == manifest.AsPatches:
		return manifest.Patches(before, after, o.object)
	case o.form == manifest.AsManifests:
		return string(after.Bytes()), nil
	default:
		return o.spell(before, after)
	}
}
