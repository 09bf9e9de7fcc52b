package scope

import (
	"context"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
)

// ClustersBeside maps a gate to the Clusters of its namespace: it may have just stopped selecting any of them.
func ClustersBeside(cached client.Reader) handler.MapFunc {
	return func(ctx context.Context, gate client.Object) []ctrl.Request {
		var clusters clusterv1.ClusterList
		if err := cached.List(ctx, &clusters, client.InNamespace(gate.GetNamespace()), client.UnsafeDisableDeepCopy); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "Can't list the Clusters that a gate may select")
		}
		requests := make([]ctrl.Request, len(clusters.Items))
		for i := range clusters.Items {
			requests[i].NamespacedName = client.ObjectKeyFromObject(&clusters.Items[i])
		}
		return requests
	}
}
