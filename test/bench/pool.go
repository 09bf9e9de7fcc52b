package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

const (
	// growth is how many times larger the large pool is, and costLimit how many times more it may cost.
	growth, costLimit = 10, 12
	parallelDeletes   = 100
)

// pool is a gated MachineDeployment in a namespace of its own. Cluster API built one worker, and the others are copies.
// The bench plays Cluster API's part.
type pool struct {
	*bench
	replicas int
	cluster  *fixture.Cluster
	workload client.Client
	original clusterv1.Machine
	node     corev1.Node
	// cpu has the server's CPU time in seconds, for each of poolChanges.
	cpu []float64
}

var poolChanges = []struct {
	name string
	do   func(*pool, context.Context) error
}{
	{"Starting, and guarding them all", (*pool).start},
	{"Scaling down by a fifth, with no rollout", (*pool).scaleDown},
	{"Scaling up again", (*pool).scaleUp},
	{"A rollout begins", (*pool).beginRollout},
}

// pool measures how the server's cost grows with the size of one MachineDeployment.
func (b *bench) pool(ctx context.Context) error {
	small, large := &pool{bench: b, replicas: b.machines}, &pool{bench: b, replicas: growth * b.machines}
	both, buildCtx := errgroup.WithContext(ctx)
	both.Go(func() error { return small.build(buildCtx) })
	both.Go(func() error { return large.build(buildCtx) })
	if err := both.Wait(); err != nil {
		return err
	}
	if err := b.idleManagers(ctx); err != nil {
		return err
	}
	for _, p := range []*pool{small, large} {
		if err := p.measure(ctx); err != nil {
			return fmt.Errorf("with %d Machines: %w", p.replicas, err)
		}
	}
	for i, change := range poolChanges {
		ratio := large.cpu[i] / small.cpu[i]
		b.table.add(fmt.Sprintf("%s: the server's CPU time", change.name), fmt.Sprintf("%.2f s for %d Machines: %.1f ×", large.cpu[i], large.replicas, ratio),
			fmt.Sprintf("%.2f s for %d", small.cpu[i], small.replicas), fmt.Sprintf("%d ×", costLimit), ratio <= costLimit)
	}
	return nil
}

func (p *pool) build(ctx context.Context) (err error) {
	name := fmt.Sprint("pool-", p.replicas)
	if p.cluster, err = p.gatedCluster(ctx, name, name, nil, fixture.ControlPlane(1), fixture.Workers("md", 1)); err != nil {
		return err
	}
	if p.workload, err = p.cluster.Workload(ctx); err != nil {
		return err
	}
	workers, err := p.workers(ctx)
	if err != nil {
		return err
	}
	p.original = workers[0]
	// A copy is like a Machine that the server has never seen.
	meta.RemoveStatusCondition(&p.original.Status.Conditions, v1alpha1.PassedCondition)
	return p.workload.Get(ctx, client.ObjectKey{Name: p.original.Status.NodeRef.Name}, &p.node)
}

func (p *pool) measure(ctx context.Context) error {
	progress.Printf("growing a pool to %d Machines", p.replicas)
	if err := errors.Join(p.server.Stop(), p.scale(ctx, p.replicas)); err != nil {
		return err
	}
	copies, copyCtx := errgroup.WithContext(ctx)
	copies.SetLimit(4)
	for range p.replicas - 1 {
		copies.Go(func() error { return p.addWorker(copyCtx) })
	}
	if err := copies.Wait(); err != nil {
		return err
	}

	var before float64
	for _, change := range poolChanges {
		if err := change.do(p, ctx); err != nil {
			return fmt.Errorf("%s: %w", change.name, err)
		}
		err := p.waitQuiet(ctx, 1, settling)
		m, metricsErr := p.metrics(ctx)
		if err := errors.Join(err, metricsErr); err != nil {
			return err
		}
		total := m.Sum("process_cpu_seconds_total")
		progress.Printf("%s: %.2f s", change.name, total-before)
		p.cpu, before = append(p.cpu, total-before), total
	}
	return p.deleteAtOnce(ctx)
}

func (p *pool) start(ctx context.Context) error {
	if err := p.server.Start(ctx, "--namespace="+p.cluster.Namespace); err != nil {
		return err
	}
	return p.waitLabelled(ctx, v1alpha1.GuardedLabel, "true")
}

// scaleDown deletes one Machine after another, as a MachineSet does.
func (p *pool) scaleDown(ctx context.Context) error {
	workers, err := p.workers(ctx)
	if err := errors.Join(err, p.scale(ctx, p.replicas-p.replicas/5)); err != nil {
		return err
	}
	victims := workers[len(workers)-p.replicas/5:]
	for _, m := range victims {
		if err := p.lab.Client.Delete(ctx, &m); err != nil {
			return err
		}
	}
	for _, m := range victims {
		if err := errors.Join(
			p.workload.Delete(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: m.Status.NodeRef.Name}}),
			p.lab.Client.Patch(ctx, &m, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))),
		); err != nil {
			return err
		}
	}
	return nil
}

func (p *pool) scaleUp(ctx context.Context) error {
	if err := p.scale(ctx, p.replicas); err != nil {
		return err
	}
	for range p.replicas / 5 {
		if err := p.addWorker(ctx); err != nil {
			return err
		}
	}
	return p.waitLabelled(ctx, v1alpha1.GuardedLabel, "true")
}

func (p *pool) beginRollout(ctx context.Context) error {
	if err := p.surge(ctx, p.original); err != nil {
		return err
	}
	return p.waitLabelled(ctx, v1alpha1.InOutageLabel, string(v1alpha1.InOutageHold))
}

// deleteAtOnce lowers the floor by a tenth, and sends its DELETEs all at once. In a small pool, some are for the same Machine.
func (p *pool) deleteAtOnce(ctx context.Context) error {
	room := min(max(p.replicas/10, 1), parallelDeletes/2)
	gate := p.cluster.Gate()
	workers, err := p.workers(ctx)
	if err := errors.Join(err, fixture.Edit(ctx, p.lab.Client, gate, func() {
		gate.Spec.MinServing.Workers, gate.Spec.DefaultSteps = new(intstr.FromInt(p.replicas-room)), v1alpha1.DefaultStepsDisabled
	})); err != nil {
		return err
	}
	old := slices.DeleteFunc(workers, func(m clusterv1.Machine) bool { return m.Labels[v1alpha1.GenerationLabel] != "1" })

	errs := make([]error, parallelDeletes)
	var requests sync.WaitGroup
	for i := range errs {
		requests.Go(func() { errs[i] = p.lab.Client.Delete(ctx, old[i%len(old)].DeepCopy()) })
	}
	requests.Wait()
	admitted, undecided := sets.New[string](), 0
	for i, err := range errs {
		if err == nil {
			admitted.Insert(old[i%len(old)].Name)
		} else if !apierrors.IsForbidden(err) {
			progress.Print(err)
			undecided++
		}
	}
	p.table.add(fmt.Sprintf("%d parallel DELETEs in a pool of %d", parallelDeletes, p.replicas), fmt.Sprintf("%d undecided, %d Machines admitted", undecided, admitted.Len()),
		"", fmt.Sprintf("0 and %d", room), undecided == 0 && admitted.Len() == room)
	return nil
}

// addWorker makes a working Machine with its InfraMachine and its Node.
func (p *pool) addWorker(ctx context.Context) error {
	infra, machine := sibling(p.original)
	machine.Finalizers = p.original.Finalizers
	if err := errors.Join(p.lab.Client.Create(ctx, infra), p.lab.Client.Create(ctx, machine)); err != nil {
		return err
	}
	node := p.node.DeepCopy()
	node.ObjectMeta = metav1.ObjectMeta{Name: machine.Name, Labels: node.Labels}
	booting := machine.DeepCopy()
	machine.Status = *p.original.Status.DeepCopy()
	machine.Status.NodeRef.Name = node.Name
	return errors.Join(p.workload.Create(ctx, node), p.lab.Client.Status().Patch(ctx, machine, client.MergeFrom(booting)))
}

// scale sets the replicas of the MachineDeployment and of its MachineSet.
func (p *pool) scale(ctx context.Context, replicas int) error {
	set := &clusterv1.MachineSet{ObjectMeta: metav1.ObjectMeta{Namespace: p.cluster.Namespace, Name: p.original.OwnerReferences[0].Name}}
	return errors.Join(
		p.cluster.Owner("md").Scale(ctx, int32(replicas)),
		fixture.Edit(ctx, p.lab.Client, set, func() {
			set.Spec.Replicas, set.Annotations[clusterv1.DesiredReplicasAnnotation] = new(int32(replicas)), strconv.Itoa(replicas)
		}),
	)
}

// workers are sorted by name, so the original comes first.
func (p *pool) workers(ctx context.Context) ([]clusterv1.Machine, error) {
	var list clusterv1.MachineList
	err := p.lab.Client.List(ctx, &list, client.InNamespace(p.cluster.Namespace))
	return only(list.Items, false), err
}

func (p *pool) waitLabelled(ctx context.Context, key, value string) error {
	lacking, err := labels.Parse(fmt.Sprintf("%s,%s!=%s", clusterv1.MachineDeploymentNameLabel, key, value))
	if err != nil {
		return err
	}
	return eventually(ctx, func(ctx context.Context) error {
		var list clusterv1.MachineList
		err := p.lab.Client.List(ctx, &list, client.InNamespace(p.cluster.Namespace), client.MatchingLabelsSelector{Selector: lacking}, client.Limit(1))
		if err == nil && len(list.Items) > 0 {
			err = fmt.Errorf("%s lacks the label %s=%s", list.Items[0].Name, key, value)
		}
		return err
	})
}
