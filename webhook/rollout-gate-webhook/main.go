// Command rollout-gate-webhook is rollout-gate's server: its admission webhooks and controllers.
package main

import (
	"fmt"
	"os"

	_ "golang.org/x/crypto/x509roots/fallback" // The image has no CA roots of its own.
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/rollout-gate/rollout-gate/webhook/internal/server"
)

func main() {
	if err := server.NewCommand().ExecuteContext(ctrl.SetupSignalHandler()); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}
