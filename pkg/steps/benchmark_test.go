package steps

import (
	"context"
	"fmt"
	"sync"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/baseline"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/owner"
	"github.com/rollout-gate/rollout-gate/pkg/podstate"
)

// indexed copies objects as an informer's cache does when it is told not to copy deeply. The fake client would encode each.
type indexed struct {
	daemons []appsv1.DaemonSet
	all     []corev1.Pod
	byNode  map[string][]corev1.Pod
}

func (*indexed) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	if node, ok := into.(*corev1.Node); ok {
		*node = *readyNode(key.Name)
		return nil
	}
	return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
}

func (c *indexed) List(_ context.Context, into client.ObjectList, options ...client.ListOption) error {
	switch list := into.(type) {
	case *appsv1.DaemonSetList:
		list.Items = append(list.Items, c.daemons...)
	case *corev1.PodList:
		pods := c.all
		if fields := (&client.ListOptions{}).ApplyOptions(options).FieldSelector; fields != nil {
			node, _ := fields.RequiresExactMatch(podstate.NodeField)
			pods = c.byNode[node]
		}
		list.Items = append(list.Items, pods...)
	}
	return nil
}

// BenchmarkDefaultSteps is one check of a pool that is half replaced and has a drain under way. Each Node has 6 daemons and 24 other Pods.
func BenchmarkDefaultSteps(b *testing.B) {
	for _, nodes := range []int{50, 500} {
		b.Run(fmt.Sprint(nodes, " Nodes"), func(b *testing.B) {
			cached, pool, objects := &indexed{byNode: map[string][]corev1.Pod{}}, model.Owner{Kind: v1alpha1.KindMachineDeployment, Traits: model.DeploymentTraits}, owner.Objects{}
			for i := range 6 {
				cached.daemons = append(cached.daemons, *daemon(fmt.Sprint("daemon", i)))
			}
			for i := range nodes {
				name := fmt.Sprint("m", i)
				m := model.Machine{Name: name, UID: types.UID(name), Node: name, Generation: 2, Role: v1alpha1.RoleReplacement, Served: true, Verdict: model.Verdict{Result: model.Passed}}
				if i < nodes/2 {
					m.Generation, m.Role, m.Outdated, m.Deleting = 1, v1alpha1.RoleIncumbent, true, i == 0
				}
				pool.Machines = append(pool.Machines, m)
				objects.Machines = append(objects.Machines, &clusterv1.Machine{
					ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{v1alpha1.StepsAnnotation: `{"passed":true}`}},
					Status:     clusterv1.MachineStatus{NodeRef: clusterv1.MachineNodeReference{Name: name}},
				})
				for j := range 30 {
					pod := daemonPod(fmt.Sprint("daemon", j), name, true)
					if j >= 6 {
						pod.OwnerReferences, pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = controlledBy("ReplicaSet", fmt.Sprint("app", (i*24+j)%(2*nodes))), "1"
					}
					cached.all, cached.byNode[name] = append(cached.all, *pod), append(cached.byNode[name], *pod)
				}
			}
			gates := []v1alpha1.RolloutGate{{Spec: v1alpha1.RolloutGateSpec{ClusterSelector: &metav1.LabelSelector{}}}}
			rollout := gate.Assess([]gate.Subject{{Owner: pool}}, gates, noon)[0]
			engine := &Engine{Management: cached, Clock: clocktesting.NewFakeClock(noon)}

			for b.Loop() {
				o, shared := NewOwner(rollout, objects), Target{Cluster: &clusterv1.Cluster{}, Workload: Workload{Cached: cached}}
				shared.Baseline = sync.OnceValues(func() (*baseline.Baseline, error) { return o.Baseline(b.Context(), cached, noon) })
				if drained := o.Drains(b.Context(), engine, shared); drained.Status.Verdict.Reason != v1alpha1.StepWaitingReason {
					b.Fatalf("the drains show %+v", drained.Status.Verdict)
				}
				for _, m := range rollout.Owner.Machines[nodes/2:] {
					if verdict := engine.Run(b.Context(), o.Steps, AfterCreate, o.Target(shared, m)).Verdict; verdict.Reason != v1alpha1.PassedReason {
						b.Fatalf("%s shows %+v", m.Name, verdict)
					}
				}
			}
		})
	}
}
