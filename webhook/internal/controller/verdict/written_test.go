package verdict

import (
	"context"
	"testing"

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
	f.breakNode("new")
	f.check()
	cache.machines[1].Annotations = f.machine("new").Annotations // The step is noted before its verdict is published.
	writes := func(cache lagging) bool {
		before := f.machine("new").ResourceVersion
		f.client = cache
		f.check()
		return f.machine("new").ResourceVersion != before
	}
	if writes(cache) {
		t.Fatal("it was written again")
	}
	// This is like a check that ends before it comes to the Machines.
	if writes(lagging{Client: cache.Client}) || writes(cache) {
		t.Fatal("it was written again after a check that left the Machine out")
	}
	if f.engine.Clock.(*clocktesting.FakeClock).Step(awaitWrite); !writes(cache) {
		t.Error("a cache that never shows the write keeps the Machine from being checked")
	}
}
