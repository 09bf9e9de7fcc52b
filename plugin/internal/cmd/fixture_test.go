package cmd_test

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/internal/names"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

const (
	oldVersion = "v1.33.2"
	newVersion = "v1.34.0"
)

// now is a Wednesday.
var now = time.Date(2027, time.March, 3, 12, 0, 0, 0, time.UTC)

func ago(d time.Duration) metav1.Time { return metav1.NewTime(now.Add(-d)) }

// clusterBuilder makes a Cluster's objects. Calls that add Machines add them to the last owner.
// Old Machines are generation 1 and new ones 2; an owner with no new one is in no rollout.
type clusterBuilder struct {
	cluster *clusterv1.Cluster
	objects []client.Object

	owner client.Object
	// oldSet and newSet are those of the last owner, if it is a MachineDeployment.
	oldSet, newSet *clusterv1.MachineSet
	oldMachines    []*clusterv1.Machine

	unlabelled bool
	// denied are the Machines whose deletion the server has denied, and edits change its records.
	denied []string
	edits  []func(*v1alpha1.MachineRollout)
}

func cluster(name string) *clusterBuilder { return clusterIn("fleet", name) }

func clusterIn(namespace, name string) *clusterBuilder {
	c := &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(name)}}
	return &clusterBuilder{cluster: c, objects: []client.Object{c}}
}

func (b *clusterBuilder) meta(name string, age time.Duration) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: b.cluster.Namespace, Name: name, UID: types.UID(name), CreationTimestamp: ago(age),
		Labels: map[string]string{clusterv1.ClusterNameLabel: b.cluster.Name},
	}
}

func (b *clusterBuilder) with(objects ...client.Object) *clusterBuilder {
	b.objects = append(b.objects, objects...)
	return b
}

func (b *clusterBuilder) edit(change func(*clusterv1.Cluster)) *clusterBuilder {
	change(b.cluster)
	return b
}

// withoutLabels leaves the Machines that follow unlabelled.
func (b *clusterBuilder) withoutLabels() *clusterBuilder {
	b.unlabelled = true
	return b
}

func (b *clusterBuilder) controlPlane(replicas int32) *clusterBuilder {
	kcp := &controlplanev1.KubeadmControlPlane{ObjectMeta: b.meta(b.cluster.Name+"-cp", 48*time.Hour)}
	kcp.Spec.Replicas, kcp.Spec.Version = &replicas, oldVersion
	b.cluster.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{APIGroup: controlplanev1.GroupVersion.Group, Kind: "KubeadmControlPlane", Name: kcp.Name}
	b.owner, b.oldMachines, b.oldSet, b.newSet = kcp, nil, nil, nil
	return b.with(kcp)
}

func (b *clusterBuilder) upgrading() *clusterBuilder {
	kcp := b.owner.(*controlplanev1.KubeadmControlPlane)
	kcp.Spec.Version, kcp.Status.Version = newVersion, oldVersion //nolint:staticcheck // Cluster API v1.11 has no status.versions.
	return b
}

func (b *clusterBuilder) maxSurge0() *clusterBuilder {
	b.owner.(*controlplanev1.KubeadmControlPlane).Spec.Rollout.Strategy.RollingUpdate.MaxSurge = new(intstr.FromInt32(0))
	return b
}

func (b *clusterBuilder) workers(pool string, replicas int32) *clusterBuilder {
	md := &clusterv1.MachineDeployment{ObjectMeta: b.meta(b.cluster.Name+"-"+pool, 48*time.Hour)}
	md.Spec.ClusterName, md.Spec.Replicas, md.Spec.Template.Spec.Version = b.cluster.Name, &replicas, oldVersion
	md.Spec.Rollout.Strategy.Type = clusterv1.RollingUpdateMachineDeploymentStrategyType
	md.Spec.Rollout.Strategy.RollingUpdate.MaxSurge = new(intstr.FromInt32(1))
	md.Spec.Rollout.Strategy.RollingUpdate.MaxUnavailable = new(intstr.FromInt32(0))
	b.owner, b.oldMachines, b.newSet = md, nil, nil
	b.oldSet = b.with(md).set("old", 48*time.Hour)
	return b
}

func (b *clusterBuilder) set(suffix string, age time.Duration) *clusterv1.MachineSet {
	md := b.owner.(*clusterv1.MachineDeployment)
	set := &clusterv1.MachineSet{ObjectMeta: b.meta(md.Name+"-"+suffix, age)}
	set.OwnerReferences = controlledBy(clusterv1.GroupVersion.String(), "MachineDeployment", md.Name)
	set.Spec.ClusterName, set.Spec.Replicas, set.Spec.Template = b.cluster.Name, new(int32(0)), md.Spec.Template
	b.with(set)
	return set
}

func controlledBy(apiVersion, kind, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name, UID: types.UID(name), Controller: new(true)}}
}

// paused pauses the last owner, or before there is one, the Cluster.
func (b *clusterBuilder) paused(reason string) *clusterBuilder {
	object := b.owner
	if object == nil {
		object = b.cluster
	}
	object.SetAnnotations(map[string]string{v1alpha1.PausedAnnotation: reason})
	return b
}

// old adds a Machine, OWNER-SUFFIX, for each word.
func (b *clusterBuilder) old(suffixes string, options ...machineOption) *clusterBuilder {
	for suffix := range strings.FieldsSeq(suffixes) {
		b.oldMachines = append(b.oldMachines, b.machine(suffix, 1, b.oldSet, options))
	}
	return b
}

// replacement outdates the old Machines, and adds one of generation 2 for each word.
func (b *clusterBuilder) replacement(suffixes string, options ...machineOption) *clusterBuilder {
	if md, ok := b.owner.(*clusterv1.MachineDeployment); ok && b.newSet == nil {
		md.Spec.Template.Spec.Version = newVersion
		b.newSet = b.set("new", time.Hour)
	}
	for _, m := range b.oldMachines {
		condition(m, clusterv1.MachineUpToDateCondition, metav1.ConditionFalse, clusterv1.MachineNotUpToDateReason, "* Version "+oldVersion)
	}
	for suffix := range strings.FieldsSeq(suffixes) {
		b.machine(suffix, 2, b.newSet, options)
	}
	return b
}

func (b *clusterBuilder) machine(suffix string, generation int64, set *clusterv1.MachineSet, options []machineOption) *clusterv1.Machine {
	m := &clusterv1.Machine{ObjectMeta: b.meta(b.owner.GetName()+"-"+suffix, 24*time.Hour)}
	m.Spec.ClusterName, m.Spec.Version, m.Status.NodeRef.Name = b.cluster.Name, oldVersion, "node-"+suffix
	m.Spec.InfrastructureRef = clusterv1.ContractVersionedObjectReference{APIGroup: infraMachine.Group, Kind: infraMachine.Kind, Name: m.Name}
	role := v1alpha1.RoleIncumbent
	if generation == 2 {
		m.CreationTimestamp, m.Spec.Version, role = ago(10*time.Minute), newVersion, v1alpha1.RoleReplacement
	}
	m.OwnerReferences = controlledBy(controlplanev1.GroupVersion.String(), "KubeadmControlPlane", b.owner.GetName())
	if set != nil {
		m.OwnerReferences = controlledBy(clusterv1.GroupVersion.String(), "MachineSet", set.Name)
		*set.Spec.Replicas++
	}
	if !b.unlabelled {
		m.Labels[v1alpha1.GenerationLabel], m.Labels[v1alpha1.NodeGenerationLabel] = fmt.Sprint(generation), fmt.Sprint(generation)
		m.Labels[v1alpha1.PlacementGroupLabel] = names.PlacementGroup(m.Namespace, b.owner.GetName(), generation)
		m.Labels[v1alpha1.NodeVersionLabel], m.Labels[v1alpha1.RoleLabel] = m.Spec.Version, string(role)
	}
	condition(m, clusterv1.MachineNodeReadyCondition, metav1.ConditionTrue, "Ready", "")
	condition(m, clusterv1.MachineUpToDateCondition, metav1.ConditionTrue, clusterv1.MachineUpToDateReason, "")
	for _, option := range options {
		option(m)
	}
	b.with(m)
	return m
}

// foreign adds a Machine of an owner that rollout-gate leaves alone.
func (b *clusterBuilder) foreign(name, kind, owner string) *clusterBuilder {
	m := &clusterv1.Machine{ObjectMeta: b.meta(name, time.Hour), Spec: clusterv1.MachineSpec{ClusterName: b.cluster.Name}}
	m.OwnerReferences = controlledBy(clusterv1.GroupVersion.String(), kind, owner)
	return b.with(m)
}

// gate adds one with the Cluster's name and the step "daemons".
func (b *clusterBuilder) gate(edits ...func(*v1alpha1.RolloutGateSpec)) *clusterBuilder {
	g := &v1alpha1.RolloutGate{ObjectMeta: b.meta(b.cluster.Name, 24*time.Hour), Spec: v1alpha1.RolloutGateSpec{
		ClusterName: b.cluster.Name,
		AfterCreate: []v1alpha1.Step{{Name: "daemons", DaemonSets: &v1alpha1.DaemonSetsStep{Names: []v1alpha1.NamespacedName{"calico-system/calico-node"}}}},
	}}
	for _, edit := range edits {
		edit(&g.Spec)
	}
	return b.with(g)
}

func audit(spec *v1alpha1.RolloutGateSpec) { spec.Mode = v1alpha1.ModeAudit }

// deletionDenied has Cluster API ask for a Machine of the last owner.
func (b *clusterBuilder) deletionDenied(suffix string) *clusterBuilder {
	b.denied = append(b.denied, b.owner.GetName()+"-"+suffix)
	if b.oldSet != nil {
		*b.oldSet.Spec.Replicas--
	}
	return b
}

// record changes what the server wrote for the last owner.
func (b *clusterBuilder) record(edit func(*v1alpha1.MachineRollout)) *clusterBuilder {
	owner := b.owner.GetName()
	b.edits = append(b.edits, func(record *v1alpha1.MachineRollout) {
		if record.Spec.Owner.Name == owner {
			edit(record)
		}
	})
	return b
}

type machineOption func(*clusterv1.Machine)

func condition(m *clusterv1.Machine, name string, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(&m.Status.Conditions, metav1.Condition{Type: name, Status: status, Reason: reason, Message: message, LastTransitionTime: ago(time.Hour)})
}

func passing(m *clusterv1.Machine) {
	condition(m, v1alpha1.PassedCondition, metav1.ConditionTrue, v1alpha1.PassedReason, "")
}

// verdict is one that doesn't pass, as the server writes it.
func verdict(status metav1.ConditionStatus, reason string, step v1alpha1.StepDetail, why string) machineOption {
	return func(m *clusterv1.Machine) {
		condition(m, v1alpha1.PassedCondition, status, reason, step.Name+": "+why)
		model.SetVerdictStep(m, &step)
	}
}

// failing takes "step: why".
func failing(message string, differences ...v1alpha1.Difference) machineOption {
	step, why, _ := strings.Cut(message, ": ")
	return verdict(metav1.ConditionFalse, v1alpha1.StepFailedReason, v1alpha1.StepDetail{Name: step, Differences: differences}, why)
}

func waiting(message string, differences ...v1alpha1.Difference) machineOption {
	step, why, _ := strings.Cut(message, ": ")
	return verdict(metav1.ConditionFalse, v1alpha1.StepWaitingReason, v1alpha1.StepDetail{Name: step, Differences: differences}, why)
}

func waitingFor(left time.Duration, message string) machineOption {
	step, why, _ := strings.Cut(message, ": ")
	return verdict(metav1.ConditionFalse, v1alpha1.StepWaitingReason, v1alpha1.StepDetail{Name: step, Until: new(ago(-left))}, why)
}

var crashing = failing("daemons: calico-system/calico-node keeps crashing (CrashLoopBackOff)")

func nodeless(m *clusterv1.Machine) { m.Status.NodeRef.Name = "" }

func notReady(m *clusterv1.Machine) {
	condition(m, clusterv1.MachineNodeReadyCondition, metav1.ConditionFalse, "NodeNotReady", "")
}

func deleting(m *clusterv1.Machine) {
	m.DeletionTimestamp, m.Finalizers = new(ago(time.Minute)), []string{clusterv1.MachineFinalizer}
}

func annotated(key, value string) machineOption {
	return func(m *clusterv1.Machine) { metav1.SetMetaDataAnnotation(&m.ObjectMeta, key, value) }
}

// held is the story that most tests tell: both owners wait for a daemon that crashes on the new Nodes.
func held() *clusterBuilder {
	return cluster("prod").gate().
		controlPlane(3).old("a b c").replacement("d", crashing).deletionDenied("a").
		workers("md", 2).old("a b").replacement("c", crashing)
}

// rolling is a rollout that nothing of ours has seen.
func rolling() *clusterBuilder {
	return cluster("prod").withoutLabels().controlPlane(1).old("a").replacement("b").workers("md", 2).old("a b").replacement("c")
}

func recordOf(kind v1alpha1.OwnerKind, name string) *v1alpha1.MachineRollout {
	key := inventory.RecordKey("fleet", v1alpha1.OwnerReference{Kind: kind, Name: name})
	return &v1alpha1.MachineRollout{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
}
