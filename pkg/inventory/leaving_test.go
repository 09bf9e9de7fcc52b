package inventory

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
)

func TestARolloutBeganWithTheFirstOfTheClustersThatStillRun(t *testing.T) {
	noon := time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)
	since := func(status metav1.ConditionStatus, age time.Duration) (r gate.Rollout) {
		r.Record.Status.Conditions = []metav1.Condition{{Type: v1alpha1.RollingOutCondition, Status: status, LastTransitionTime: metav1.NewTime(noon.Add(-age))}}
		return r
	}
	got := EarliestStart([]gate.Rollout{since("True", time.Minute), {}, since("False", 24*time.Hour), since("True", time.Hour)})
	if want := noon.Add(-time.Hour); !got.Equal(want) {
		t.Errorf("got %s, want %s", got, want)
	}
}
