package chart

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

// The versions of the chart from which it has the values that we need.
var (
	envSince       = version.MustParseSemantic("1.36.0")
	dnsConfigSince = version.MustParseSemantic("1.45.2")
)

// olderThan reports whether a version, or the start of a range such as 1.30.x or ~1.30.0, comes before
// another. What it cannot read, or is open above, counts as new.
func olderThan(spelled string, other *version.Version) bool {
	bare := strings.TrimLeft(spelled, "~= ")
	v, err := version.ParseGeneric(bare)
	return err == nil && !strings.Contains(bare, " ") && v.LessThan(other)
}
