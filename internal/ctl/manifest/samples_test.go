package manifest

import (
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"example.com/coredns-upstreams/test/lab"
)

// The lines that each step may take away; it takes away all of them, and the steps before it theirs.
var replacedLines = map[Step]*regexp.Regexp{
	Drain:  regexp.MustCompile(`^ *(health|maxUnavailable: 1)$`),
	Image:  regexp.MustCompile(`^ *(image: .*coredns.*|dnsPolicy: Default)$`),
	Plugin: regexp.MustCompile(`^ *forward \. /etc/resolv.conf( \{)?$`),
}

var addedLines = regexp.MustCompile(`^ *(- )?(health \{|lameduck 5s|\}|maxUnavailable: 0|upstreams \. \{|exclude .*|annotations:|coredns-upstreams/.*|` +
	`image: "?registry.example/dns:1"?|dnsPolicy: None|dnsConfig:|nameservers:|192.0.2.1|` +
	`env:|name: UPSTREAMS_\w+|value: ("1"|[0-9.,]+)|` +
	`name: upstreams-.*|mountPath: /host/.*|readOnly: true|hostPath:|path: /(etc|run)/.*|type: \w+OrCreate)$`)

func sample(t *testing.T, name string) string {
	dir := lab.Samples(t)
	return readFile(t, filepath.Join(dir, "manifests", name+".yaml"))
}

func TestDistributions(t *testing.T) {
	for name, want := range map[string]struct {
		workloads int
		exclude   string
	}{
		"k3s-current":    {1, "10.43.0.10 "},
		"k3s-older":      {1, "10.43.0.10 "},
		"kubeadm":        {1, "10.96.0.10 "},
		"kubespray-dual": {2, "10.233.0.3 10.233.0.4 "},
		"helm-coredns":   {1, ""},
	} {
		t.Run(name, func(t *testing.T) {
			text := sample(t, name)
			for i, step := range Steps {
				result := patch(t, text, testOptions, step)
				checkResult(t, parse(t, text), result.Stream, Steps[:i+1])
				found, err := Find(result.Stream)
				if err != nil || len(found) != want.workloads {
					t.Fatalf("found %d, %v", len(found), err)
				}
				for _, c := range found {
					excludes := strings.Contains(c.Corefile, "exclude "+want.exclude+"169.254.25.10 169.254.20.10\n")
					if !c.Applied(step) || !c.Surges() || excludes != (step == Plugin) {
						t.Errorf("%s is not in place:\n%s", step, result.Bytes())
					}
				}
			}
			checkEditsSurvive(t, text, patchFully)
		})
	}
}

func TestNodeExporter(t *testing.T) {
	text := sample(t, "node-exporter")
	pin := func(t testingT, text string) *Stream {
		result, err := Pin(parse(t, text), testOptions.Resolvers, nil)
		if err != nil {
			t.Fatalf("%v", err)
		}
		return result.Stream
	}
	const next = "      hostNetwork: true\n"
	want := strings.Replace(text, next, "      dnsConfig:\n        nameservers:\n        - 192.0.2.1\n      dnsPolicy: None\n"+next, 1)
	for _, in := range []string{text, want} {
		if diff := Diff(parse(t, want), pin(t, in)); diff != "" {
			t.Error(diff)
		}
	}
	checkResult(t, parse(t, text), pin(t, text), nil)
	checkEditsSurvive(t, text, pin)
}

func checkResult(t *testing.T, before, after *Stream, taken []Step) {
	t.Helper()
	for _, object := range after.objects {
		if err := object.checkFields(); err != nil {
			t.Error(err)
		}
	}
	replaced := func(line string) bool {
		return slices.ContainsFunc(taken, func(step Step) bool { return replacedLines[step].MatchString(line) })
	}
	staying := slices.DeleteFunc(strings.Split(string(before.Bytes()), "\n"), replaced)
	for line := range strings.SplitSeq(string(after.Bytes()), "\n") {
		if len(staying) > 0 && line == staying[0] {
			staying = staying[1:]
		} else if !addedLines.MatchString(line) {
			t.Fatalf("after %v, the line %q is new or out of place", taken, line)
		}
	}
	if len(staying) > 0 {
		t.Errorf("after %v, the line %q is gone", taken, staying[0])
	}
	checkChanges(t, before, after)
	for _, change := range changesOf(t, before, after) {
		if strings.Contains(change.YAML(), "$") {
			t.Errorf("kustomize would not take this patch:\n%s", change.YAML())
		}
	}
}

func changesOf(t *testing.T, before, after *Stream) []Change {
	t.Helper()
	changes, err := Changes(before, after)
	if err != nil {
		t.Fatal(err)
	}
	return changes
}

// checkChanges applies the patches as they are printed, forwards and backwards.
func checkChanges(t *testing.T, before, after *Stream) {
	t.Helper()
	for _, pair := range [][2]*Stream{{before, after}, {after, before}} {
		changes := changesOf(t, pair[0], pair[1])
		for i, object := range pair[0].objects {
			got := *object
			if n := slices.IndexFunc(changes, func(c Change) bool { return c.Ref == object.Ref() }); n >= 0 {
				if err := got.merge(parse(t, changes[n].YAML()).objects[0].Object); err != nil {
					t.Fatal(err)
				}
			}
			if !reflect.DeepEqual(got.Object, pair[1].objects[i].Object) {
				t.Errorf("the patch for %s gives %s", object.Ref(), asJSON(t, got.Object))
			}
		}
	}
}
