package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const folder = "../../deploy/monitoring"

func TestGeneratedFilesAreUpToDate(t *testing.T) {
	files, err := generate(folder)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		if got, _ := os.ReadFile(filepath.Join(folder, name)); !bytes.Equal(got, want) {
			t.Errorf("deploy/monitoring/%s is out of date: run `make generate`", name)
		}
	}
}

func TestEachAlertIsDocumentedAndTested(t *testing.T) {
	rules, err := readRuleFile(filepath.Join(folder, "alerts.yaml"))
	if err != nil || len(rules.alerts) == 0 {
		t.Fatalf("no alerts: %v", err)
	}
	for path, prefix := range map[string]string{
		"../../docs/monitoring.md":                        "### ",
		"../../test/monitoring/testdata/alerts_test.yaml": "alertname: ",
	} {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, a := range rules.alerts {
			if !strings.Contains(string(text), prefix+a.Name+"\n") {
				t.Errorf("%s lacks %q", path, prefix+a.Name)
			}
		}
	}
}
