package main

import (
	"fmt"
	"os"
	"strings"

	"go.yaml.in/yaml/v3"
)

type ruleFile struct {
	text   string
	alerts []alert // the worst first
}

type alert struct {
	Name        string `yaml:"alert"`
	Expr        string
	Labels      struct{ Severity string }
	Annotations struct{ Summary string }
}

func readRuleFile(path string) (ruleFile, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return ruleFile{}, err
	}
	var parsed struct{ Groups []struct{ Rules []alert } }
	if err := yaml.Unmarshal(text, &parsed); err != nil {
		return ruleFile{}, fmt.Errorf("%s: %w", path, err)
	}
	file := ruleFile{text: string(text)}
	for _, group := range parsed.Groups {
		file.alerts = append(file.alerts, group.Rules...)
	}
	return file, nil
}

// prometheusRule indents the text, which keeps its comments.
func (f ruleFile) prometheusRule() []byte {
	object := []byte(`# Written by "make generate" from alerts.yaml.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: coredns-upstreams
  namespace: kube-system
spec:
`)
	for line := range strings.Lines(f.text) {
		if line != "\n" {
			line = "  " + line
		}
		object = append(object, line...)
	}
	return object
}
