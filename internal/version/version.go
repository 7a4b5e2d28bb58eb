// Package version names the release that both programs were built from.
package version

// Version is set by the Makefile through the linker.
var Version = "dev"
