package baseline

import (
	"context"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	resourcev1beta1 "k8s.io/api/resource/v1beta1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// CSIDrivers names the drivers that are registered on a Node.
func CSIDrivers(ctx context.Context, workload client.Reader, node string) ([]string, error) {
	var csiNode storagev1.CSINode
	err := workload.Get(ctx, client.ObjectKey{Name: node}, &csiNode)
	var names []string
	for _, driver := range csiNode.Spec.Drivers {
		names = append(names, driver.Name)
	}
	return names, IgnoreAbsent(err)
}

// MissingCSIDrivers returns the old Nodes' drivers that a Node lacks, unless they were uninstalled.
func (b *Baseline) MissingCSIDrivers(ctx context.Context, node *corev1.Node) ([]Difference, error) {
	if len(b.CSIDrivers) == 0 {
		return nil, nil
	}
	registered, err := CSIDrivers(ctx, b.workload, node.Name)
	if err != nil {
		return nil, err
	}
	var found []Difference
	for _, driver := range sets.List(sets.New(b.CSIDrivers...).Delete(registered...)) {
		if installed, err := b.driverInstalled(ctx, driver); err != nil {
			return nil, err
		} else if installed {
			found = append(found, differs(v1alpha1.DifferenceCSI, driver, "driver %s is not registered on the Node", driver))
		}
	}
	return found, nil
}

// driverInstalled reports whether any trace of a CSI driver is left. A driver needn't have a CSIDriver.
func (b *Baseline) driverInstalled(ctx context.Context, driver string) (bool, error) {
	if err := b.workload.Get(ctx, client.ObjectKey{Name: driver}, &storagev1.CSIDriver{}); err == nil || IgnoreAbsent(err) != nil {
		return err == nil, err
	}
	var list storagev1.CSINodeList
	err := b.workload.List(ctx, &list, client.UnsafeDisableDeepCopy)
	return slices.ContainsFunc(list.Items, func(n storagev1.CSINode) bool {
		return slices.ContainsFunc(n.Spec.Drivers, func(d storagev1.CSINodeDriver) bool { return d.Name == driver })
	}), IgnoreAbsent(err)
}

// MissingResources returns the old Nodes' extended resources of which a Node has none, unless they were uninstalled.
func (b *Baseline) MissingResources(ctx context.Context, node *corev1.Node) ([]Difference, error) {
	missing, err := b.stillInstalled(ctx, sets.New(b.Resources...).Delete(extendedResources(node)...), func() (sets.Set[string], error) {
		var nodes corev1.NodeList
		err := b.workload.List(ctx, &nodes, client.UnsafeDisableDeepCopy)
		offered := sets.New[string]()
		for i := range nodes.Items {
			offered.Insert(extendedResources(&nodes.Items[i])...)
		}
		return offered, err
	})
	var found []Difference
	for _, name := range sets.List(missing) {
		found = append(found, differs(v1alpha1.DifferenceResource, name, "%s has 0 allocatable, and the old Nodes have some", name))
	}
	return found, err
}

// MissingDevices returns the old Nodes' DRA drivers that publish no device for a Node, unless they were uninstalled.
func (b *Baseline) MissingDevices(ctx context.Context, node *corev1.Node) ([]Difference, error) {
	if len(b.DRADrivers) == 0 {
		return nil, nil
	}
	devices, err := b.devices()
	if err != nil {
		return nil, err
	}
	missing, err := b.stillInstalled(ctx, sets.New(b.DRADrivers...).Delete(devices[node.Name]...), func() (sets.Set[string], error) {
		return sets.New(slices.Concat(slices.Collect(maps.Values(devices))...)...), nil
	})
	var found []Difference
	for _, name := range sets.List(missing) {
		found = append(found, differs(v1alpha1.DifferenceDRA, name, "driver %s publishes no device for the Node", name))
	}
	return found, err
}

// stillInstalled leaves out the names whose plugin seems to be gone. No object ties a device to its
// plugin, so that takes both: no Node offers any, and a daemon of the old Nodes was deleted.
func (b *Baseline) stillInstalled(ctx context.Context, names sets.Set[string], offered func() (sets.Set[string], error)) (sets.Set[string], error) {
	if len(names) == 0 || len(b.DaemonSets) == 0 {
		return names, nil
	}
	var existing appsv1.DaemonSetList
	if err := b.workload.List(ctx, &existing, client.UnsafeDisableDeepCopy); IgnoreAbsent(err) != nil {
		return nil, err
	}
	gone := sets.New(b.DaemonSets...)
	for _, set := range existing.Items {
		if set.DeletionTimestamp == nil {
			gone.Delete(v1alpha1.NamespacedName(set.Namespace + "/" + set.Name))
		}
	}
	if len(gone) == 0 {
		return names, nil
	}
	anywhere, err := offered()
	return names.Intersection(anywhere), err
}

// extendedResources names those that a Node has some of. Kubernetes' own have no domain, or its own.
func extendedResources(node *corev1.Node) []string {
	var names []string
	for resource, amount := range node.Status.Allocatable {
		name := string(resource)
		if amount.Sign() > 0 && strings.Contains(name, "/") && !strings.Contains(name, corev1.ResourceDefaultNamespacePrefix) {
			names = append(names, name)
		}
	}
	return names
}

// readDevices returns by Node the DRA drivers that publish a device for it.
func readDevices(ctx context.Context, workload client.Reader) (map[string][]string, error) {
	byNode := map[string][]string{}
	note := func(node *string, driver string, devices int) {
		if node != nil && *node != "" && devices > 0 {
			byNode[*node] = append(byNode[*node], driver)
		}
	}
	var list resourcev1.ResourceSliceList
	err := workload.List(ctx, &list, client.UnsafeDisableDeepCopy)
	for _, slice := range list.Items {
		note(slice.Spec.NodeName, slice.Spec.Driver, len(slice.Spec.Devices))
	}
	if meta.IsNoMatchError(err) { // Kubernetes 1.32 and 1.33 serve only this version.
		var list resourcev1beta1.ResourceSliceList
		err = workload.List(ctx, &list, client.UnsafeDisableDeepCopy)
		for _, slice := range list.Items {
			note(&slice.Spec.NodeName, slice.Spec.Driver, len(slice.Spec.Devices))
		}
	}
	return byNode, IgnoreAbsent(err)
}
