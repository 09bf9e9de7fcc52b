package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	infrav1 "sigs.k8s.io/cluster-api/test/infrastructure/docker/api/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

// outdate starts a rollout of the workers of some Clusters, under a floor, and returns those workers.
func (b *bench) outdate(ctx context.Context, first, end int, minServing string) ([]clusterv1.Machine, error) {
	machines, err := b.machinesOf(ctx, first, end)
	if err != nil {
		return nil, err
	}
	old := only(machines, false)
	for pool := range slices.Chunk(old, workers) {
		gate := &v1alpha1.RolloutGate{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: pool[0].Spec.ClusterName}}
		if err := errors.Join(
			fixture.Edit(ctx, b.lab.Client, gate, func() { gate.Spec.MinServing.Workers = new(intstr.FromString(minServing)) }),
			b.surge(ctx, pool[0]),
		); err != nil {
			return nil, err
		}
	}
	return old, nil
}

// surge changes the template of a worker's MachineDeployment, and makes the next MachineSet and its first Machine.
func (b *bench) surge(ctx context.Context, worker clusterv1.Machine) error {
	set := &clusterv1.MachineSet{}
	if err := b.lab.Client.Get(ctx, client.ObjectKey{Namespace: worker.Namespace, Name: worker.OwnerReferences[0].Name}, set); err != nil {
		return err
	}
	set.Spec.Replicas = new(int32(1))
	set.Spec.Template.Spec.InfrastructureRef.Name += "-next"
	set.ObjectMeta = metav1.ObjectMeta{Namespace: set.Namespace, Name: set.Name + "-next", Labels: set.Labels, OwnerReferences: set.OwnerReferences}
	pool := &clusterv1.MachineDeployment{ObjectMeta: metav1.ObjectMeta{Namespace: set.Namespace, Name: set.OwnerReferences[0].Name}}
	if err := errors.Join(
		fixture.Edit(ctx, b.lab.Client, pool, func() { pool.Spec.Template.Spec.InfrastructureRef = set.Spec.Template.Spec.InfrastructureRef }),
		b.lab.Client.Create(ctx, set),
	); err != nil {
		return err
	}
	infra, machine := sibling(worker)
	for _, object := range []client.Object{infra, machine} {
		owner := &object.GetOwnerReferences()[0]
		owner.Name, owner.UID = set.Name, set.UID
		if err := b.lab.Client.Create(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

// awaitNode adds a Machine to a Cluster's control plane, with the name of a Node that doesn't exist.
func (b *bench) awaitNode(ctx context.Context, cluster int) error {
	machines, err := b.machinesOf(ctx, cluster, cluster+1)
	if err != nil {
		return err
	}
	infra, machine := sibling(only(machines, true)[0])
	if err := errors.Join(b.lab.Client.Create(ctx, infra), b.lab.Client.Create(ctx, machine)); err != nil {
		return err
	}
	without := machine.DeepCopy()
	machine.Status.NodeRef.Name = machine.Name
	return b.lab.Client.Status().Patch(ctx, machine, client.MergeFrom(without))
}

// sibling returns the InfraMachine and the Machine that a Machine's owner would create next.
func sibling(of clusterv1.Machine) (*infrav1.DevMachine, *clusterv1.Machine) {
	model := of.DeepCopy()
	maps.DeleteFunc(model.Labels, func(key, _ string) bool { return strings.HasPrefix(key, "rollout-gate.") })
	machine := &clusterv1.Machine{
		ObjectMeta: metav1.ObjectMeta{Namespace: model.Namespace, Name: fmt.Sprintf("%s-%x", model.Name, rand.Uint32()), Labels: model.Labels, OwnerReferences: model.OwnerReferences},
		Spec:       clusterv1.MachineSpec{ClusterName: model.Spec.ClusterName, Version: model.Spec.Version, Bootstrap: model.Spec.Bootstrap, InfrastructureRef: model.Spec.InfrastructureRef},
	}
	machine.Spec.InfrastructureRef.Name = machine.Name
	infra := &infrav1.DevMachine{ObjectMeta: *machine.ObjectMeta.DeepCopy()}
	infra.OwnerReferences[0].Controller, infra.Spec.Backend.InMemory = nil, &infrav1.InMemoryMachineBackendSpec{}
	return infra, machine
}

func (b *bench) machinesOf(ctx context.Context, first, end int) ([]clusterv1.Machine, error) {
	var machines []clusterv1.Machine
	for i := first; i < end; i++ {
		var list clusterv1.MachineList
		if err := b.lab.Client.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: clusterName(i)}); err != nil {
			return nil, err
		}
		machines = append(machines, list.Items...)
	}
	return machines, nil
}

func only(machines []clusterv1.Machine, controlPlane bool) []clusterv1.Machine {
	return slices.DeleteFunc(slices.Clone(machines), func(m clusterv1.Machine) bool {
		return metav1.HasLabel(m.ObjectMeta, clusterv1.MachineControlPlaneLabel) != controlPlane
	})
}
