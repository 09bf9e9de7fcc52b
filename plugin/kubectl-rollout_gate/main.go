// Command kubectl-rollout_gate is the plugin that kubectl runs as "kubectl rollout-gate".
package main

import (
	"os"
	_ "time/tzdata" // A gate's windows name time zones, which not every workstation has.

	"github.com/go-logr/logr"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // The same kubeconfigs as kubectl.
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/rollout-gate/rollout-gate/plugin/internal/cmd"
)

func main() {
	// The libraries log the errors that they also return.
	klog.SetLogger(logr.Discard())
	log.SetLogger(logr.Discard())
	os.Exit(cmd.Process())
}
