package check

import (
	"encoding/json"
	"regexp"
	"strings"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/shell"
)

// k3sCustom is the ConfigMap from which k3s's Corefile imports the files that k3sImport names.
const (
	k3sCustom = "coredns-custom"
	k3sImport = "import /etc/coredns/custom/*.server"
)

// literalToSed is text that matches itself as a pattern and as JSON.
var literalToSed = regexp.MustCompile(`^[\w ./:-]+$`)

func (s facts) sed(configMap, script string) string {
	return shell.Pipe(s.kubectl("get", "configmap/"+configMap, "-o", "json"), shell.Join("sed", script), s.kubectl("replace", "-f", "-"))
}

// replaceIn changes words that stand once in a ConfigMap. For any others it opens the editor.
func (s facts) replaceIn(configMap, old, wanted string) string {
	count := 0
	for _, c := range s.DNS.Namespace.ConfigMaps {
		for _, text := range c.Data {
			if c.Name == configMap {
				count += strings.Count(text, old)
			}
		}
	}
	if count != 1 || !literalToSed.MatchString(old+wanted) {
		return s.kubectl("edit", "configmap/"+configMap)
	}
	return s.sed(configMap, "s|"+old+"|"+wanted+"|")
}

// addServerBlock takes a block that holds only a checked name and addresses.
func (s facts) addServerBlock(instance cluster.Instance, description, name, block string) Fix {
	if !strings.Contains(instance.Corefile, k3sImport) {
		script := `s|^ *"` + instance.Key + `": "|&` + strings.ReplaceAll(block, "\n", `\\n`) + "|"
		return byKubectl(instance, description, s.sed(instance.ConfigMap.GetName(), script))
	}
	if s.DNS.Namespace.ConfigMap(k3sCustom) == nil {
		return Fix{description, s.kubectl("create", "configmap", k3sCustom, "--from-file", name+".server=/dev/stdin")}.withInput(block)
	}
	patch, _ := json.Marshal(map[string]map[string]string{"data": {name + ".server": block}}) // only strings
	return Fix{description, s.kubectl("patch", "configmap/"+k3sCustom, "-p", string(patch))}
}

// withInput keeps the command on one line.
func (f Fix) withInput(text string) Fix {
	return Fix{f.Description, shell.Pipe(shell.Join("printf", strings.ReplaceAll(text, "\n", `\n`)), f.Command)}
}
