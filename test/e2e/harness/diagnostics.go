//go:build e2e

package harness

// markFailure is called before each step, so that test/e2e/side-by-side can show the first failure of a test that went on.
func (c *Cluster) markFailure() {
	if c.t.Failed() && !c.marked.Swap(true) {
		c.t.Log("the first failure is above")
	}
}

func (c *Cluster) logDiagnostics() {
	c.markFailure()
	c.t.Log("the state of the cluster:")
	commands := [][]string{
		{"kubectl", "get", "--all-namespaces", "-o", "wide", "deployments,daemonsets,pods,services,endpointslices"},
		{"kubectl", "get", "--all-namespaces", "--sort-by", ".lastTimestamp", "events"},
		{"kubectl", "get", "-n", "kube-system", "-o", "jsonpath={.items[*].data.Corefile}", "configmaps"},
	}
	for _, node := range c.nodes {
		commands = append(commands, node.Command("tail", "-n", "10", EtcResolvConf, KubeletResolvConf, node.labFile("kubelet.log")))
	}
	for _, pod := range c.podsOfTests() {
		commands = append(commands, []string{"kubectl", "logs", "-n", pod.Namespace, "--all-containers", "--timestamps", "--tail", "30", pod.Name})
	}
	for _, command := range commands {
		c.t.Logf("%q: %s", command, run("", command[0], command[1:]...))
	}
}
