package verdicts

import (
	"context"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	clocktesting "k8s.io/utils/clock/testing"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// lagging is a cache that goes on showing some Machines as they were.
type lagging struct {
	client.Client
	machines []clusterv1.Machine
}

func (l lagging) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	if machines, ok := list.(*clusterv1.MachineList); ok {
		machines.Items = l.machines
		return nil
	}
	return l.Client.List(ctx, list, options...)
}

func TestAVerdictThatTheCacheHasYetToShowIsNotPublishedAgain(t *testing.T) {
	f := newFleet(t, v1alpha1.RolloutGateSpec{DefaultSteps: v1alpha1.DefaultStepsDisabled, AfterCreate: []v1alpha1.Step{good}}).rollout()
	f.want("new", "True Passed")
	cache := lagging{f.client, []clusterv1.Machine{*f.machine("old"), *f.machine("new")}}
	turned := func() time.Time {
		return meta.FindStatusCondition(f.machine("new").Status.Conditions, v1alpha1.PassedCondition).LastTransitionTime.Time
	}
	f.breakNode("new")
	f.check()
	first := turned()

	f.client = cache
	f.engine.Clock.(*clocktesting.FakeClock).Step(2 * time.Second)
	if f.check(); !turned().Equal(first) {
		t.Errorf("the verdict of %s was written again at %s", first, turned())
	}
}
