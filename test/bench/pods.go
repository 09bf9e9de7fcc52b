package main

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

// idlePods measures the server's heap after a rollout in a Cluster with some Pods that no step
// looks at, and after another with ten times as many.
func (b *bench) idlePods(ctx context.Context) error {
	progress.Print("measuring memory against Pods")
	cluster, err := b.gatedCluster(ctx, "pods", "busy", nil, fixture.Workers("md", 1))
	if err != nil {
		return err
	}
	workload, err := cluster.Workload(ctx)
	if err != nil {
		return err
	}

	var heaps []float64
	made := 0
	for i, pods := range []int{b.pods, 10 * b.pods} {
		for ; made < pods; made++ {
			pod := &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: fmt.Sprintf("app-%d", made), Labels: map[string]string{"app": "app"}},
				Spec:       corev1.PodSpec{NodeName: "elsewhere", Containers: []corev1.Container{{Name: "app", Image: "example.com/app"}}},
			}
			if err := workload.Create(ctx, pod); err != nil {
				return err
			}
		}
		pool := cluster.Owner("md")
		if err := errors.Join(pool.SetImage(ctx, fmt.Sprintf("v%d", i+2)), eventually(ctx, pool.RolledOut), eventually(ctx, b.watchesNothing)); err != nil {
			return err
		}
		heap, err := b.liveHeap(ctx)
		if err != nil {
			return err
		}
		heaps = append(heaps, heap)
	}
	// A heap of this size differs by so much from one look to the next.
	const noise = 1.05
	b.table.add(fmt.Sprintf("Live heap after a rollout with %d Pods, against %d", 10*b.pods, b.pods), mebibytes(heaps[1]), mebibytes(heaps[0]),
		"no more, to 5 %", heaps[1] <= noise*heaps[0])
	return cluster.Delete(ctx)
}

func (b *bench) watchesNothing(ctx context.Context) error {
	m, err := b.metrics(ctx)
	if n := m.Sum("rollout_gate_workload_watches"); n > 0 {
		err = fmt.Errorf("the server has %g watches on workload clusters", n)
	}
	return err
}
