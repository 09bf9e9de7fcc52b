// Package version says which release a program is, and lets the plugin ask the server for its own.
package version

import (
	"runtime/debug"

	utilversion "k8s.io/apimachinery/pkg/util/version"
)

// Development is the version of a build that knows none.
const Development = "dev"

// "make dist" sets these with the linker's -X.
var version, image string

// Get returns the release, or else the version that Go took from the module or from git.
func Get() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return Development
}

// Image returns the server's image of the same release. It is empty if the build was told of none.
func Image() string { return image }

// Later reports whether release a came after b. It is false if either is no semantic version, as that of a development build.
func Later(a, b string) bool {
	first, firstErr := utilversion.ParseSemantic(a)
	second, secondErr := utilversion.ParseSemantic(b)
	return firstErr == nil && secondErr == nil && first.GreaterThan(second)
}
