//go:build e2e

package harness

import (
	"os"
	"path/filepath"
)

func (c *Cluster) logDiagnostics() {
	commands := [][]string{
		{"kubectl", "get", "--all-namespaces", "-o", "wide", "deployments,daemonsets,pods,services,endpointslices"},
		{"kubectl", "get", "--all-namespaces", "--sort-by", ".lastTimestamp", "events"},
		{"kubectl", "get", "-n", "kube-system", "-o", "jsonpath={.items[*].data.Corefile}", "configmaps"},
		{"tail", "-n", "10", EtcResolvConf, KubeletResolvConf, filepath.Join(os.Getenv("LAB"), "kubelet.log")},
	}
	for _, pod := range c.podsOfTests() {
		commands = append(commands, []string{"kubectl", "logs", "-n", pod.Namespace, "--all-containers", "--timestamps", "--tail", "30", pod.Name})
	}
	for _, command := range commands {
		c.t.Logf("%q: %s", command, run("", command[0], command[1:]...))
	}
}
