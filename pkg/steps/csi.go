package steps

import (
	"context"
	"fmt"
	"slices"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

type csi struct{ *v1alpha1.CSIStep }

func (c csi) likeOldNodes() bool { return len(c.Drivers) == 0 }

func (c csi) validate(phase Phase, path *field.Path) field.ErrorList {
	errs := onlyIn(phase, path, AfterCreate)
	if len(c.Except) > 0 && !c.likeOldNodes() {
		errs = append(errs, field.Forbidden(path.Child("except"), "leaves out drivers of the old Nodes, so it can't go with drivers"))
	}
	return errs
}

func (c csi) check(ctx context.Context, r *run) result {
	wanted := sets.New(c.Drivers...)
	if c.likeOldNodes() {
		old, err := r.OldNodes()
		if err != nil {
			return errored(err)
		}
		wanted.Insert(old.CSIDrivers...).Delete(c.Except...)
	}
	if len(wanted) == 0 {
		return holds()
	}
	registered, err := registeredDrivers(ctx, r.Workload.Cached, r.node.Name)
	if err != nil {
		return errored(err)
	}

	var problems []string
	for _, driver := range sets.List(wanted.Delete(registered...)) {
		if c.likeOldNodes() {
			installed, err := driverInstalled(ctx, r.Workload.Cached, driver)
			if err != nil {
				return errored(err)
			}
			if !installed {
				continue
			}
		}
		problems = append(problems, fmt.Sprintf("driver %s is not registered on the Node", driver))
	}
	return failedIfAny(problems)
}

func registeredDrivers(ctx context.Context, workload client.Reader, node string) ([]string, error) {
	var csiNode storagev1.CSINode
	err := workload.Get(ctx, client.ObjectKey{Name: node}, &csiNode)
	var names []string
	for _, driver := range csiNode.Spec.Drivers {
		names = append(names, driver.Name)
	}
	return names, ignoreAbsent(err)
}

// driverInstalled reports whether any trace of a driver is left. A driver needn't have a CSIDriver.
func driverInstalled(ctx context.Context, workload client.Reader, driver string) (bool, error) {
	if err := workload.Get(ctx, client.ObjectKey{Name: driver}, &storagev1.CSIDriver{}); err == nil || ignoreAbsent(err) != nil {
		return err == nil, err
	}
	var list storagev1.CSINodeList
	err := workload.List(ctx, &list)
	return slices.ContainsFunc(list.Items, func(n storagev1.CSINode) bool {
		return slices.ContainsFunc(n.Spec.Drivers, func(d storagev1.CSINodeDriver) bool { return d.Name == driver })
	}), ignoreAbsent(err)
}
