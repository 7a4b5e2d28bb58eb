package manifest

import (
	"fmt"
	"strings"
)

// Form is a way to print a change to manifests.
type Form string

// The forms, as -o names them.
const (
	AsManifests  Form = "manifests"
	AsPatches    Form = "strategic"
	AsHelmValues Form = "helm-values"
	AsRKE2Config Form = "rke2"
	AsAgent      Form = "agent"
	AsPolicy     Form = "policy"
)

// IsValues reports whether the form holds a chart's values.
func (f Form) IsValues() bool { return f == AsHelmValues || f == AsRKE2Config }

// Patches spells the strategic-merge patches of all objects, or only that of the one named as KIND/NAME.
func Patches(before, after *Stream, only string) (string, error) {
	changes, err := Changes(before, after)
	if err != nil {
		return "", err
	}
	chosen := func(ref Ref) bool { return strings.EqualFold(only, ref.Kind+"/"+ref.Name) }
	var patches []string
	for _, change := range changes {
		if only == "" || chosen(change.Ref) {
			patches = append(patches, change.YAML())
		}
	}
	if named := where(after.objects, func(o *Object) bool { return chosen(o.Ref()) }); only != "" && len(named) != 1 {
		return "", fmt.Errorf("%s: --object must name one object, as in deployment/coredns, and %q names %d", before.Name(), only, len(named))
	}
	if only != "" && len(patches) == 0 {
		return "{}\n", nil // kubectl refuses an empty file
	}
	return strings.Join(patches, "---\n"), nil
}
