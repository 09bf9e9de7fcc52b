package cleanup

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/retry"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/internal/kubeconfig"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
)

const workloadTimeout = 10 * time.Second

func hasStampedNode(m *clusterv1.Machine) bool {
	return m.Status.NodeRef.IsDefined() && steps.Recall(m).Labelled
}

func clusterOf(m *clusterv1.Machine) client.ObjectKey {
	return client.ObjectKey{Namespace: m.Namespace, Name: m.Spec.ClusterName}
}

// cleanNodes has, by Cluster, the Nodes that are known to have no stamp. The Machine
// of any other Node goes on telling of its stamp, for doctor and for the next run.
type cleanNodes map[client.ObjectKey]map[string]steps.NodeStamp

func (n cleanNodes) includeThatOf(object client.Object) bool {
	m, isMachine := object.(*clusterv1.Machine)
	if !isMachine {
		return false
	}
	_, clean := n[clusterOf(m)][m.Status.NodeRef.Name]
	return clean
}

// unstampNodes removes our stamps from the Nodes whose Machines say that they have some. A workload cluster
// that can't be reached stops no uninstall.
func (c Cleaner) unstampNodes(ctx context.Context) (cleanNodes, error) {
	var machines clusterv1.MachineList
	if err := c.Client.List(ctx, &machines); err != nil && !isAbsent(err) {
		return nil, err
	}
	all := cleanNodes{}
	for _, m := range machines.Items {
		if !hasStampedNode(&m) {
			continue
		}
		cluster := clusterOf(&m)
		if all[cluster] == nil {
			all[cluster] = map[string]steps.NodeStamp{}
		}
		var left steps.NodeStamp
		if m.DeletionTimestamp != nil {
			left.Cordon = gate.KeepCordon // Cluster API's drain takes our cordon for its own.
		}
		all[cluster][m.Status.NodeRef.Name] = left
	}
	// All clusters at once: 30 that don't answer would otherwise use up the 5 minutes of a whole uninstall.
	clusters := slices.SortedFunc(maps.Keys(all), func(a, b client.ObjectKey) int { return cmp.Compare(a.String(), b.String()) })
	errs := make([]error, len(clusters))
	var visits sync.WaitGroup
	for i, cluster := range clusters {
		visits.Go(func() { errs[i] = c.unstampNodesOf(ctx, cluster, all[cluster]) })
	}
	visits.Wait()
	for i, cluster := range clusters {
		names := slices.Sorted(maps.Keys(all[cluster]))
		if errs[i] != nil {
			delete(all, cluster)
			c.Warn(fmt.Sprintf("can't remove rollout-gate's stamps from the Nodes of Cluster %s: %v. These Nodes may stay cordoned, and no autoscaler will scale them down: %s. "+
				`Run "kubectl rollout-gate uninstall" once that cluster can be reached. Or, on each Node, remove the annotations that %s lists, and uncordon it if it is annotated %s=%s.`,
				cluster, errs[i], strings.Join(names, ", "), v1alpha1.KeptFromScalersAnnotation, v1alpha1.CordonAnnotation, v1alpha1.CordonSet))
			continue
		}
		for _, name := range names {
			c.Say(fmt.Sprintf("%s node/%s unstamped", cluster, name))
		}
	}
	return all, nil
}

// unstampNodesOf takes, by the name of each Node, the stamp that is to be left on it.
func (c Cleaner) unstampNodesOf(ctx context.Context, cluster client.ObjectKey, nodes map[string]steps.NodeStamp) error {
	config, err := kubeconfig.FromSecret(ctx, c.Client, cluster)
	if err != nil {
		return err
	}
	config.Timeout = workloadTimeout
	workload, err := client.New(config, client.Options{DryRun: &c.DryRun})
	if err != nil {
		return err
	}
	for name, left := range nodes {
		if err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
			node := &corev1.Node{}
			if err := workload.Get(ctx, client.ObjectKey{Name: name}, node); err != nil {
				return err
			}
			clean, _ := left.On(node)
			return workload.Patch(ctx, clean, client.MergeFromWithOptions(node, client.MergeFromWithOptimisticLock{}))
		}); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
