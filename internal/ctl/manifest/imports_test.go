package manifest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestForwardsInImportedFilesGetANote(t *testing.T) {
	const (
		custom   = "ConfigMap kube-system/coredns-custom: "
		stays    = ": this forward stays, and uses only the pod's dnsConfig: it also names something other than a plain IP address"
		ahead    = "Deployment kube-system/coredns: ConfigMap coredns-custom: %q line 1: %q runs first and takes every query, so upstreams gets none"
		server   = "corp.example:53 {\n  " + stockForward + " tls://192.0.2.9\n}\n"
		override = "        import /etc/coredns/custom/*.override\n"
	)
	for name, test := range map[string]struct {
		edit  []string
		files map[string]string
		want  []string
	}{
		"a server block": {files: map[string]string{"corp.server": server}, want: []string{custom + `corp.server line 2` + stays}},
		"an override for every name": {files: map[string]string{"a.override": stockForward + " {\n  policy sequential\n}"},
			want: []string{fmt.Sprintf(ahead, "a.override", stockForward)}},
		"a server block that the image converts": {files: map[string]string{"corp.server": strings.Replace(server, " tls://192.0.2.9", "", 1)}},
		"stub zones":                             {files: map[string]string{"a.override": "forward lab 192.0.2.9", "b.server": "corp {\n  forward . 192.0.2.9\n}"}},
		"an import below forward": {edit: []string{override, "", "        cache 30\n", override}, files: map[string]string{"a.override": "forward . 192.0.2.9"},
			want: []string{fmt.Sprintf(ahead, "a.override", "forward . 192.0.2.9")}},
		"a comment, and a file that nothing imports": {files: map[string]string{"a.override": "# " + stockForward, "corp.server.off": server}},
		"a relative import, in a circle": {files: map[string]string{"a.server": "import corp\nimport *.server", "corp": server},
			want: []string{custom + `corp line 2` + stays}},
		"renamed by items and subPath": {files: map[string]string{"corp": server, "other.server": server},
			edit: []string{"optional: true", "items: [{key: corp, path: x}, {key: other.server, path: xy}]", "mountPath: /etc/coredns/custom,", "mountPath: /etc/coredns/custom/x.server, subPath: x,"},
			want: []string{custom + `corp line 2` + stays}},
		"a backup beside the Corefile": {edit: []string{"data:\n  Corefile", fmt.Sprintf("data:\n  Corefile-backup: %q\n  Corefile", server)}},
		"a file beside the Corefile": {edit: []string{"data:\n  Corefile", fmt.Sprintf("data:\n  more: %q\n  Corefile", server), "key: NodeHosts, path: NodeHosts", "key: more, path: more", "/etc/coredns/custom/*.server", "more"},
			want: []string{`ConfigMap kube-system/coredns: more line 2` + stays}},
	} {
		t.Run(name, func(t *testing.T) {
			configMap := "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: coredns-custom, namespace: kube-system}, data: " + asJSON(t, test.files) + "}\n"
			got := patch(t, stock(t, test.edit...)+configMap, testOptions, Plugin)
			if !slices.Equal(got.Notes, test.want) {
				t.Errorf("notes %q\nwant %q", got.Notes, test.want)
			}
			if !strings.HasSuffix(string(got.Bytes()), configMap) {
				t.Errorf("the imported files changed:\n%s", got.Bytes())
			}
		})
	}
}
