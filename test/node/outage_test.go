//go:build node

package node

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/manifests"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

func aWrongCARaisesAnAlert(s story) {
	const configuration, inject = "validatingwebhookconfiguration/" + manifests.Name, "cert-manager.io/inject-ca-from"
	s.do("annotate", configuration, inject+"-")
	s.do("patch", configuration, "-p", fmt.Sprintf(`{"webhooks": [{"name": "validate.rollout-gate.io", "clientConfig": {"caBundle": %q}}]}`,
		base64.StdEncoding.EncodeToString(s.lab.Config.CAData)))
	s.eventually("Prometheus sees the API server's calls fail", func(ctx context.Context) error {
		if s.callWebhook(ctx) == nil {
			return errors.New("the webhook answers")
		}
		return s.hasSeries(`ALERTS{alertname="RolloutGateWebhookUnreachable"}`)(ctx)
	})
	s.waitAlert("RolloutGateWebhookUnreachable", "and rollout-gate has answered none")
	s.plugin(2, "doctor", "certificate")

	s.do("annotate", configuration, inject+"="+manifests.Namespace+"/"+manifests.Name)
	s.eventually("the webhook answers", s.callWebhook)
	s.waitNoAlert()
}

func holdsAndOutagesRaiseAlerts(s story) {
	gate := fleetGate(v1alpha1.RolloutGateSpec{
		StableFor:   &metav1.Duration{},
		AfterCreate: []v1alpha1.Step{{Name: "inspect", Approval: &v1alpha1.ApprovalStep{}}},
	}, v1alpha1.Wave{Approval: &v1alpha1.WaveApproval{}})
	s.changeImage("v3", gate)
	s.waitAlert("RolloutGateWaveApprovalWaiting", "Wave all of FleetGate fleet waits for approval")
	s.edit(gate, func() { gate.Spec.Waves[0].Approval = nil })
	r := s.waitReplacement()
	r.waitApproval()
	// Only now: a Machine that is still booting at the deadline would make the wave fail.
	s.edit(gate, func() { gate.Spec.Gate.ProgressDeadline = &metav1.Duration{Duration: time.Second} })
	s.waitAlert("RolloutGateWaveHeld", "Wave all of FleetGate fleet waits for a person")

	s.do("delete", "clusterrolebinding", namespace+"."+clusterAdmin)
	s.waitAlert("RolloutGateClusterUnreachable", "Cluster prod is held", "doctor -n fleet")
	// The others are seen while they are pending, since they fire only after 5 minutes or more.
	s.waitAlert("RolloutGateRolloutStalled firing", "The rollout of prod-md is stalled: ")

	// The leader exits when it finds its Lease taken, and the kubelet starts it again.
	s.do("patch", "lease", manifests.Name, "-n", manifests.Namespace, "--type=merge", "-p", `{"spec": {"holderIdentity": "nobody", "leaseDurationSeconds": 3600}}`)
	s.waitAlert("RolloutGateHasNoLeader", "No replica of rollout-gate runs the controllers")

	s.do("scale", "deployment", manifests.Name, "-n", manifests.Namespace, "--replicas=0")
	s.waitAlert("RolloutGateWebhookDown", "No replica of rollout-gate is running")
	s.eventually("Prometheus has stored that alert", s.hasSeries(`ALERTS{alertname="RolloutGateWebhookDown"}`))
	r.wantHeld()

	s.do("create", "clusterrolebinding", namespace+"."+clusterAdmin, "--clusterrole=cluster-admin", "--serviceaccount="+namespace+":"+clusterAdmin)
	s.do("delete", "lease", manifests.Name, "-n", manifests.Namespace)
	s.do("scale", "deployment", manifests.Name, "-n", manifests.Namespace, "--replicas=2")
	s.waitReplicas()
}
