package installation

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/retry"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
	"github.com/rollout-gate/rollout-gate/plugin/internal/workload"
)

const workloadTimeout = 10 * time.Second

// unstampNodes removes our stamps from the Nodes whose Machines say that they have some. A workload cluster
// that can't be reached stops no uninstall.
func (i Installer) unstampNodes(ctx context.Context) error {
	var machines clusterv1.MachineList
	if err := i.Client.List(ctx, &machines); err != nil && !isAbsent(err) {
		return err
	}
	stamped := map[client.ObjectKey]map[string]steps.NodeStamp{}
	for _, m := range machines.Items {
		if steps.Recall(&m).Labelled && m.Status.NodeRef.IsDefined() {
			cluster := client.ObjectKey{Namespace: m.Namespace, Name: m.Spec.ClusterName}
			if stamped[cluster] == nil {
				stamped[cluster] = map[string]steps.NodeStamp{}
			}
			var left steps.NodeStamp
			if m.DeletionTimestamp != nil {
				left.Cordon = gate.KeepCordon // Cluster API's drain takes our cordon for its own.
			}
			stamped[cluster][m.Status.NodeRef.Name] = left
		}
	}
	for cluster, nodes := range stamped {
		if err := i.unstampNodesOf(ctx, cluster, nodes); err != nil {
			i.Warn(fmt.Sprintf("can't remove rollout-gate's stamps from the Nodes of Cluster %s: %v. Remove the annotations that %s lists on these Nodes, or no autoscaler will scale them down: %s. "+
				"Uncordon those that are annotated %s=%s.",
				cluster, err, v1alpha1.KeptFromScalersAnnotation, strings.Join(slices.Sorted(maps.Keys(nodes)), ", "), v1alpha1.CordonAnnotation, v1alpha1.CordonSet))
		}
	}
	return nil
}

// unstampNodesOf takes, by the name of each Node, the stamp that is to be left on it.
func (i Installer) unstampNodesOf(ctx context.Context, cluster client.ObjectKey, nodes map[string]steps.NodeStamp) error {
	config, err := workload.FromSecret(ctx, i.Client, cluster)
	if err != nil {
		return err
	}
	config.Timeout = workloadTimeout
	c, err := client.New(config, client.Options{DryRun: &i.DryRun})
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		if err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
			node := &corev1.Node{}
			if err := c.Get(ctx, client.ObjectKey{Name: name}, node); err != nil {
				return err
			}
			clean, _ := nodes[name].On(node)
			return c.Patch(ctx, clean, client.MergeFromWithOptions(node, client.MergeFromWithOptimisticLock{}))
		}); client.IgnoreNotFound(err) != nil {
			return err
		}
		i.Say(fmt.Sprintf("%s node/%s unstamped", cluster, name))
	}
	return nil
}
