package gitops

import (
	"errors"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/cleanup"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
)

func asKind[T any](t *testing.T, kind string, object *T) *unstructured.Unstructured {
	t.Helper()
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		t.Fatal(err)
	}
	u := &unstructured.Unstructured{Object: fields}
	u.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
	return u
}

// The lab's stories judge real gates. This covers every reason, and the moments that a story can't catch.
func TestTheHealthOfAGate(t *testing.T) {
	const yes, no, unseen = metav1.ConditionTrue, metav1.ConditionFalse, "waiting for the rollout-gate server to look at it"
	condition := func(kind string) func(metav1.ConditionStatus, string) metav1.Condition {
		return func(status metav1.ConditionStatus, reason string) metav1.Condition {
			return metav1.Condition{Type: kind, Status: status, Reason: reason, Message: "why " + reason, ObservedGeneration: 2}
		}
	}
	ready, settled := condition(v1alpha1.ReadyCondition), condition(v1alpha1.SettledCondition)
	selecting, atRest, failing := ready(yes, v1alpha1.SelectingReason), settled(yes, v1alpha1.SettledAtRestReason), settled(no, v1alpha1.SettledFailingReason)
	earlier := func(c metav1.Condition) metav1.Condition { c.ObservedGeneration--; return c }
	type conditions = []metav1.Condition

	for name, c := range map[string]struct {
		conditions           conditions
		syncWave, argo, flux string
	}{
		"new":                           {nil, "", "Progressing: " + unseen, "Unknown"},
		"half seen":                     {conditions{selecting}, "", "Progressing: " + unseen, "InProgress"},
		"edited at rest":                {conditions{selecting, earlier(atRest)}, "", "Progressing: " + unseen, "InProgress"},
		"edited to fix it":              {conditions{earlier(ready(no, v1alpha1.InvalidReason)), atRest}, "", "Progressing: " + unseen, "InProgress"},
		"at rest":                       {conditions{selecting, atRest}, "", "Healthy: why AtRest", "Current"},
		"auditing":                      {conditions{selecting, settled(yes, v1alpha1.SettledAuditingReason)}, "", "Healthy: why Auditing", "Current"},
		"under shards":                  {conditions{selecting, settled(metav1.ConditionUnknown, v1alpha1.ShardedReason)}, "", "Healthy: why Sharded", "Current"},
		"before its Cluster":            {conditions{ready(no, v1alpha1.SelectsNothingReason), atRest}, "", "Healthy: why SelectsNothing", "Current"},
		"unable to work":                {conditions{ready(no, v1alpha1.URLNotAllowedReason), atRest}, "", "Degraded: why URLNotAllowed", "Failed"},
		"progressing":                   {conditions{selecting, settled(no, v1alpha1.SettledProgressingReason)}, "", "Progressing: why Progressing", "InProgress"},
		"waiting":                       {conditions{selecting, settled(no, v1alpha1.SettledWaitingReason)}, "", "Progressing: why Waiting", "InProgress"},
		"paused":                        {conditions{selecting, settled(no, v1alpha1.SettledPausedReason)}, "", "Suspended: why Paused", "InProgress"},
		"needing a person":              {conditions{selecting, settled(no, v1alpha1.SettledNeedsActionReason)}, "", "Suspended: why NeedsAction", "InProgress"},
		"stalled":                       {conditions{selecting, settled(no, v1alpha1.SettledStalledReason)}, "", "Degraded: why Stalled", "Failed"},
		"failing":                       {conditions{selecting, failing}, "", "Degraded: why Failing", "Failed"},
		"with a later release's reason": {conditions{selecting, settled(no, "New")}, "", "Progressing: why New", "InProgress"},

		"failing in a late sync wave":      {conditions{selecting, failing}, "5", "Degraded: why Failing", "Failed"},
		"failing in no number's sync wave": {conditions{selecting, failing}, "first", "Degraded: why Failing", "Failed"},
		"failing in an early sync wave":    {conditions{selecting, failing}, "-1", "Healthy: Degraded, but later sync waves mustn't wait for it: why Failing", "Failed"},
		"unseen in an early sync wave":     {nil, "-1", "Healthy: Progressing, but later sync waves mustn't wait for it: " + unseen, "Unknown"},
		"invalid in an early sync wave":    {conditions{ready(no, v1alpha1.InvalidReason), atRest}, "-1", "Degraded: why Invalid", "Failed"},
	} {
		for _, kind := range []string{"RolloutGate", "FleetGate"} {
			t.Run(kind+" "+name, func(t *testing.T) {
				gate := asKind(t, kind, &v1alpha1.RolloutGate{ObjectMeta: metav1.ObjectMeta{Name: "prod", Generation: 2}, Status: v1alpha1.RolloutGateStatus{Conditions: c.conditions}})
				if c.syncWave != "" {
					gate.SetAnnotations(map[string]string{"argocd.argoproj.io/sync-wave": c.syncWave})
				}
				if health, message, err := ArgoCD(gate); err != nil || health+": "+message != c.argo {
					t.Errorf("Argo CD says %s: %s, %v; want %s", health, message, err, c.argo)
				}
				if got, err := Flux(t.Context(), gate); err != nil || got != c.flux {
					t.Errorf("Flux says %s, %v; want %s", got, err, c.flux)
				}
			})
		}
	}
}

func TestTheHealthOfAMachineRollout(t *testing.T) {
	for given, want := range map[string]string{
		"": "Healthy", "Idle": "Healthy", "Progressing": "Progressing", "Held": "Progressing", "Held, failing": "Degraded",
		"Stalled": "Degraded", "Paused": "Suspended", "Paused, failing": "Suspended",
	} {
		phase, failing := strings.CutSuffix(given, ", failing")
		record := &v1alpha1.MachineRollout{Status: v1alpha1.MachineRolloutStatus{Phase: v1alpha1.Phase(phase), Failing: failing, Message: given}}
		if health, message, err := ArgoCD(asKind(t, "MachineRollout", record)); err != nil || health != want || message != given {
			t.Errorf("%s: got %s, %q, %v; want %s", given, health, message, err, want)
		}
	}
}

func TestAnUninstallLeavesNoSyncWaitingForAGate(t *testing.T) {
	failing := []metav1.Condition{{Type: v1alpha1.SettledCondition, Status: metav1.ConditionFalse, Reason: v1alpha1.SettledFailingReason, ObservedGeneration: 1}}
	gate := &v1alpha1.RolloutGate{ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: "prod"}, Status: v1alpha1.RolloutGateStatus{Conditions: failing, ObservedGeneration: 1}}
	fleet := &v1alpha1.FleetGate{ObjectMeta: metav1.ObjectMeta{Name: "fleet"}, Status: v1alpha1.FleetGateStatus{Conditions: failing, ObservedGeneration: 1}}
	c := fake.NewClientBuilder().WithScheme(inventory.NewScheme()).WithObjects(gate, fleet).WithStatusSubresource(gate, fleet).Build()
	log := func(line string) { t.Log(line) }
	if err := errors.Join(
		cleanup.Cleaner{Client: c, Say: log, Wait: log, Warn: log}.Run(t.Context()),
		c.Get(t.Context(), client.ObjectKeyFromObject(gate), gate),
		c.Get(t.Context(), client.ObjectKeyFromObject(fleet), fleet),
	); err != nil {
		t.Fatal(err)
	}
	for _, left := range []*unstructured.Unstructured{asKind(t, "RolloutGate", gate), asKind(t, "FleetGate", fleet)} {
		left.SetGeneration(2) // It is edited after the uninstall.
		if health, message, err := ArgoCD(left); err != nil || health != "Healthy" || !strings.Contains(message, "uninstalled") {
			t.Errorf("of the %s, Argo CD says %s: %s, %v", left.GetKind(), health, message, err)
		}
		if got, err := Flux(t.Context(), left); err != nil || got != "Current" {
			t.Errorf("of the %s, Flux says %s, %v", left.GetKind(), got, err)
		}
	}
}
