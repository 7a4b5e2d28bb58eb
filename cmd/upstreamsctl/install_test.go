package main

import (
	"strings"
	"testing"
)

func TestInstallCommandsRefuseWrongUsage(t *testing.T) {
	t.Setenv("KUBECONFIG", t.TempDir()+"/none") // were one to go on, it would find no cluster
	for want, args := range map[string][]string{
		"want install, status or uninstall": {"k3s"},
		`unknown command "instal"`:          {"k3s", "instal"},
		"--agent needs --image-archive":     {"k3s", "install", "--agent", "a"},
		"[image image-archive]":             {"k3s", "install", "--image", "a", "--image-archive", "b"},
		`the host "a" is given twice`:       {"k3s", "uninstall", "--ssh", "a", "--agent", "a"},
		"a host or a folder is empty":       {"k3s", "status", "--ssh", ""},
		"--timeout must be above zero":      {"uninstall", "--timeout", "0"},
		"is not an image reference":         {"install", "--image", "a b"},
		"is not a domain name":              {"verify", "--name", "https://corp.test"},
	} {
		var stdout, stderr strings.Builder
		if status := run(t.Context(), args, nil, &stdout, &stderr); status != exitUsage || !strings.Contains(stderr.String(), want) || stdout.Len() > 0 {
			t.Errorf("%q: exit status %d, %q; want %q", args, status, stderr.String(), want)
		}
	}
}
