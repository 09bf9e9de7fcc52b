package model

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/core/reconcilers/machinedeployment/mdutil"
	"sigs.k8s.io/cluster-api/util/annotations"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// Objects are Cluster API's objects for one owner. The owner is ControlPlane, or Deployment,
// or else the only one of Sets.
type Objects struct {
	// Cluster is nil when it is gone.
	Cluster      *clusterv1.Cluster
	ControlPlane *controlplanev1.KubeadmControlPlane
	Deployment   *clusterv1.MachineDeployment
	Sets         []*clusterv1.MachineSet
	Machines     []*clusterv1.Machine

	// Builds holds BuildOf by Machine name, for the Machines that need it.
	Builds map[string]string
	// InfraMachines holds those that were read, by Machine name.
	InfraMachines map[string]InfraMachine
	// ClusterControlPlane is the Cluster's KubeadmControlPlane, if it has one.
	ClusterControlPlane *controlplanev1.KubeadmControlPlane
	// OtherControlPlane is the control plane of another provider, where that was read.
	OtherControlPlane *ControlPlaneVersions
	// Namesake is true when an owner that comes before it in its Cluster has the same name.
	Namesake bool
}

// Owner returns the owning object.
func (o Objects) Owner() (metav1.Object, v1alpha1.OwnerKind) {
	switch {
	case o.ControlPlane != nil:
		return o.ControlPlane, v1alpha1.KindKubeadmControlPlane
	case o.Deployment != nil:
		return o.Deployment, v1alpha1.KindMachineDeployment
	default:
		return o.Sets[0], v1alpha1.KindMachineSet
	}
}

// Machine returns the named Machine, or nil.
func (o Objects) Machine(name string) *clusterv1.Machine {
	for _, m := range o.Machines {
		if m.Name == name {
			return m
		}
	}
	return nil
}

// Set returns the named MachineSet, or nil.
func (o Objects) Set(name string) *clusterv1.MachineSet {
	for _, s := range o.Sets {
		if s.Name == name {
			return s
		}
	}
	return nil
}

// Adopts reports whether the owner will take over a Machine that has no controller, as after a restore.
func (o Objects) Adopts(m *clusterv1.Machine) bool {
	if metav1.GetControllerOfNoCopy(m) != nil {
		return false
	}
	if o.ControlPlane != nil {
		return metav1.HasLabel(m.ObjectMeta, clusterv1.MachineControlPlaneLabel)
	}
	return o.setOf(m) != ""
}

// setOf names the MachineSet that has a worker, or will adopt it.
func (o Objects) setOf(m *clusterv1.Machine) string {
	if ref := metav1.GetControllerOfNoCopy(m); ref != nil {
		return ref.Name
	}
	for _, set := range o.Sets {
		selector, err := metav1.LabelSelectorAsSelector(&set.Spec.Selector)
		if err == nil && !selector.Empty() && set.DeletionTimestamp == nil && selector.Matches(labels.Set(m.Labels)) {
			return set.Name
		}
	}
	return ""
}

// Read turns the objects into plain values. The time decides whether a rollout.after has come.
func (o Objects) Read(now time.Time) Owner {
	object, kind := o.Owner()
	preflight := o.preflight()
	owner := Owner{
		Cluster:    Cluster{Namespace: object.GetNamespace(), Upgrading: preflight.controlPlane.upgrading()},
		Kind:       kind,
		Name:       object.GetName(),
		Namesake:   o.Namesake,
		UID:        object.GetUID(),
		Labels:     object.GetLabels(),
		Deleting:   object.GetDeletionTimestamp() != nil || o.Cluster == nil || o.Cluster.DeletionTimestamp != nil,
		CAPIPaused: annotations.HasPaused(object),
		InfraKind:  o.infraKind(),

		Acceptances: readAcceptances(object.GetAnnotations()),
	}
	if c := o.Cluster; c != nil {
		owner.Cluster.Name, owner.Cluster.Labels = c.Name, c.Labels
		owner.CAPIPaused = annotations.IsPaused(c, object)
		if reason, ok := c.Annotations[v1alpha1.PausedAnnotation]; ok {
			owner.Pause = &Pause{Reason: reason, OnCluster: true}
		}
	}
	if reason, ok := object.GetAnnotations()[v1alpha1.PausedAnnotation]; ok {
		owner.Pause = &Pause{Reason: reason}
	}

	switch kind {
	case v1alpha1.KindKubeadmControlPlane:
		owner.Traits = KubeadmTraits
		readControlPlane(&owner, o.ControlPlane, now)
	case v1alpha1.KindMachineDeployment:
		owner.Traits = DeploymentTraits
		readDeployment(&owner, o.Deployment, o.Sets, now)
	case v1alpha1.KindMachineSet:
		owner.Traits = SetTraits
		owner.Sets = []Set{readSet(o.Sets[0], false)}
		owner.Replicas = owner.Sets[0].Replicas
		owner.Source = setSource(o.Sets[0])
	}
	for i := range owner.Sets {
		set := o.Set(owner.Sets[i].Name)
		owner.Sets[i].Suspended, owner.Sets[i].Skewed = preflight.suspends(set), preflight.skews(set)
	}

	for _, m := range oldestFirst(o.Machines) {
		machine := readMachine(m, owner, o.setOf(m))
		machine.Build = o.Builds[m.Name]
		machine.agreeWith(o.InfraMachines[m.Name])
		owner.Machines = append(owner.Machines, machine)
	}
	owner.Observed = owner.Observed && !overdue(o.ControlPlane, owner.Machines, now)
	owner.Change = o.change(owner)
	return owner
}

func readControlPlane(owner *Owner, kcp *controlplanev1.KubeadmControlPlane, now time.Time) {
	owner.Replicas = int(ptr.Deref(kcp.Spec.Replicas, 1))
	surge := ptr.Deref(kcp.Spec.Rollout.Strategy.RollingUpdate.MaxSurge, intstr.FromInt32(1))
	owner.MaxSurge = surge.IntValue()
	if owner.MaxSurge == 0 {
		owner.MaxUnavailable = 1
	}
	owner.Source, owner.Revision = controlPlaneSource(kcp, now), kcp.Generation
	owner.Observed = kcp.Status.ObservedGeneration == kcp.Generation && !owner.CAPIPaused
}

func readDeployment(owner *Owner, md *clusterv1.MachineDeployment, sets []*clusterv1.MachineSet, now time.Time) {
	// Cluster API's helpers expect its defaults to be set.
	defaulted := *md
	defaulted.Spec.Replicas = ptr.To(ptr.Deref(md.Spec.Replicas, 1))
	owner.Replicas = int(*defaulted.Spec.Replicas)
	owner.RolloutPaused = ptr.Deref(md.Spec.Paused, false)
	owner.OnDelete = md.Spec.Rollout.Strategy.Type == clusterv1.OnDeleteMachineDeploymentStrategyType
	owner.MaxSurge, owner.MaxUnavailable = int(mdutil.MaxSurge(defaulted)), int(mdutil.MaxUnavailable(defaulted))
	if owner.OnDelete {
		owner.MaxUnavailable = 1
	}

	// A worker's UpToDate condition lags, so ask the question that the MachineDeployment asks.
	current, _, _, _ := mdutil.FindNewAndOldMachineSets(md, slices.Clone(sets), metav1.NewTime(now))
	for _, s := range oldestFirst(sets) {
		owner.Sets = append(owner.Sets, readSet(s, s != current))
	}
}

func readSet(s *clusterv1.MachineSet, outdated bool) Set {
	return Set{
		Name:     s.Name,
		Replicas: int(ptr.Deref(s.Spec.Replicas, 1)),
		Outdated: outdated,
		Deleting: s.DeletionTimestamp != nil,
	}
}

func oldestFirst[T metav1.Object](objects []T) []T {
	return slices.SortedFunc(slices.Values(objects), func(a, b T) int {
		return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), cmp.Compare(a.GetName(), b.GetName()))
	})
}
