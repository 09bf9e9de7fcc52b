// Command version prints the default VERSION of "make dist". It is the one that "go install" gives
// the plugin, so that a plugin and an image from the same commit agree.
package main

import (
	"fmt"
	"strings"

	"github.com/rollout-gate/rollout-gate/internal/version"
)

func main() {
	v := version.Get()
	if v == version.Development {
		v = "v0.0.0-dev"
	}
	fmt.Println(strings.ReplaceAll(v, "+", "-")) // An image's tag can't contain the + of +dirty.
}
