package corefile

import "slices"

// BindsAll reports whether some server block listens on every address.
func (f *File) BindsAll() bool {
	return slices.ContainsFunc(f.servers(), func(directives []Directive) bool {
		binds := named(directives, "bind")
		return len(binds) == 0 || slices.ContainsFunc(binds, func(d Directive) bool {
			return slices.Contains(d.Words(), "0.0.0.0") || slices.Contains(d.Words(), "::")
		})
	})
}
