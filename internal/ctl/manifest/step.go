package manifest

import "example.com/coredns-upstreams/internal/corefile"

// Step is a part of the change that is safe by itself, once the steps before it are in place.
type Step string

// The steps.
const (
	Drain  Step = "drain"  // a rollout loses no queries; no pod restarts for it
	Image  Step = "image"  // our image runs each forward of the stock Corefile as upstreams, with the pin and the mounts
	Plugin Step = "plugin" // the Corefile says upstreams
)

// Steps lists the steps in the order of an install.
var Steps = []Step{Drain, Image, Plugin}

// Applied reports whether a step is in place, as far as it can be.
func (c CoreDNS) Applied(step Step) bool {
	if step == Image {
		return c.Template.Annotations[FormatAnnotation] != "" && (c.SeesNodeFiles() || c.WithoutMounts())
	}
	file, err := corefile.Parse(c.Corefile)
	if err != nil {
		return false
	}
	if step == Plugin {
		return len(file.Running("upstreams")) > 0
	}
	return (file.Drains() || len(file.Running("health")) == 0) && (c.Surges() || c.cannotSurge() != "")
}
