// Command monitoring writes the generated files of deploy/monitoring. Run it with `make generate`.
package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: monitoring FOLDER")
		os.Exit(2)
	}
	if err := write(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "monitoring:", err)
		os.Exit(1)
	}
}

func write(folder string) error {
	files, err := generate(folder)
	if err != nil {
		return err
	}
	for name, content := range files {
		if err := renameio.WriteFile(filepath.Join(folder, name), content, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// generate returns the files by name. Both follow from the rule file in folder.
func generate(folder string) (map[string][]byte, error) {
	rules, err := readRuleFile(filepath.Join(folder, "alerts.yaml"))
	if err != nil {
		return nil, err
	}
	board, err := dashboardJSON(rules.alerts)
	if err != nil {
		return nil, err
	}
	return map[string][]byte{"dashboard.json": board, "prometheusrule.yaml": rules.prometheusRule()}, nil
}
