package scope

import (
	"context"

	"k8s.io/klog/v2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// ClusterOf maps an object to the Cluster that its label names.
func ClusterOf(_ context.Context, object client.Object) []reconcile.Request {
	name := object.GetLabels()[clusterv1.ClusterNameLabel]
	if name == "" {
		return nil
	}
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: name}}}
}

// ClustersOf maps a gate to the Clusters that it may select. A handler calls it with the old gate
// and with the new one, so those that it has just let go of are included.
func ClustersOf(cached client.Reader) handler.MapFunc {
	return func(ctx context.Context, gate client.Object) []ctrl.Request {
		if name := gate.(*v1alpha1.RolloutGate).Spec.ClusterName; name != "" {
			return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: gate.GetNamespace(), Name: name}}}
		}
		var clusters clusterv1.ClusterList
		if err := cached.List(ctx, &clusters, client.InNamespace(gate.GetNamespace()), client.UnsafeDisableDeepCopy); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "Can't list the Clusters that a gate may select", "RolloutGate", klog.KObj(gate))
		}
		requests := make([]ctrl.Request, len(clusters.Items))
		for i := range clusters.Items {
			requests[i].NamespacedName = client.ObjectKeyFromObject(&clusters.Items[i])
		}
		return requests
	}
}
