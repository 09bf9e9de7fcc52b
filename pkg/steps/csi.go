package steps

import (
	"context"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/baseline"
)

type csi struct{ *v1alpha1.CSIStep }

func (c csi) comparesWithBaseline() bool { return len(c.Drivers) == 0 }

func (c csi) claims() claim {
	return claim{checked: named(v1alpha1.DifferenceCSI, c.Drivers), excepted: named(v1alpha1.DifferenceCSI, c.Except)}
}

func (c csi) validate(phase Phase, path *field.Path) field.ErrorList {
	return append(onlyIn(phase, path, AfterCreate), validateExcept(c.Except, c.Drivers, "drivers", path)...)
}

func (c csi) check(ctx context.Context, r *run) result {
	if c.comparesWithBaseline() {
		return comparison(compareCSI).check(ctx, r)
	}
	registered, err := baseline.CSIDrivers(ctx, r.Workload.Cached, r.node.Name)
	if err != nil {
		return errored(err)
	}
	var found []result
	for _, driver := range sets.List(sets.New(c.Drivers...).Delete(registered...)) {
		found = append(found, r.absent("driver %s is not registered on the Node", driver))
	}
	return worst(found...)
}
