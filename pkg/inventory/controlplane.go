package inventory

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/owner/controlplane"
)

// HasOtherControlPlane reports whether a Cluster names a control plane whose Machines rollout-gate leaves alone.
func HasOtherControlPlane(cluster *clusterv1.Cluster) bool {
	_, gated := controlplane.ProviderOf(cluster.Spec.ControlPlaneRef.GroupKind())
	return cluster.Spec.ControlPlaneRef.IsDefined() && !gated
}

// RollsUnderOtherControlPlane reports whether workers are in a rollout under such a control plane.
func (c *Cluster) RollsUnderOtherControlPlane(now time.Time) bool {
	return HasOtherControlPlane(c.Cluster) && slices.ContainsFunc(c.Owners, func(o Owner) bool { return o.Read(now).InRollout() })
}

// ReadOtherControlPlane reads the versions of such a control plane, which no cache has. Give it an uncached client.
func (c *Cluster) ReadOtherControlPlane(ctx context.Context, live client.Reader) error {
	versions, err := controlplane.ReadVersions(ctx, live, c.Cluster)
	c.setControlPlane(versions)
	return err
}

func (c *Cluster) setControlPlane(versions *model.ControlPlaneVersions) {
	c.ControlPlane = versions
	for i := range c.Owners {
		c.Owners[i].ControlPlane = versions
	}
}

// GetControlPlane reads a Cluster's control plane. It returns nil if the Cluster has none whose Machines are gated.
func GetControlPlane(ctx context.Context, reader client.Reader, cluster *clusterv1.Cluster) (controlplane.Adapter, error) {
	provider, gated := controlplane.ProviderOf(cluster.Spec.ControlPlaneRef.GroupKind())
	if !gated {
		return nil, nil
	}
	object := provider.NewObject()
	if err := reader.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: cluster.Spec.ControlPlaneRef.Name}, object); err != nil {
		return nil, err
	}
	adapter, _ := provider.Adapt(object)
	return adapter, nil
}

func (l *lists) readControlPlanes(ctx context.Context, reader client.Reader, namespace string) error {
	for _, provider := range controlplane.Providers {
		list := provider.NewList()
		if err := listKind(ctx, reader, provider.Kind.Kind+"s", list, true, client.InNamespace(namespace)); err != nil {
			return err
		}
		if err := meta.EachListItem(list, func(object runtime.Object) error {
			adapter, _ := provider.Adapt(object)
			l.controlPlanes = append(l.controlPlanes, adapter)
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}
