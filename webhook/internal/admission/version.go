package admission

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/owner/controlplane"
	"github.com/rollout-gate/rollout-gate/pkg/upgrade"
	"github.com/rollout-gate/rollout-gate/webhook/internal/metrics"
)

// +kubebuilder:webhook:name=version.rollout-gate.io,path=/guard-version,mutating=false,failurePolicy=fail,groups=cluster.x-k8s.io;controlplane.cluster.x-k8s.io,versions=v1beta2,resources=clusters;kubeadmcontrolplanes,verbs=update,matchPolicy=Equivalent,sideEffects=NoneOnDryRun,timeoutSeconds=10,admissionReviewVersions=v1,serviceName=rollout-gate,serviceNamespace=rollout-gate-system
// +kubebuilder:webhook:name=audit-version.rollout-gate.io,path=/audit-version,mutating=false,failurePolicy=ignore,groups=cluster.x-k8s.io;controlplane.cluster.x-k8s.io,versions=v1beta2,resources=clusters;kubeadmcontrolplanes,verbs=update,matchPolicy=Equivalent,sideEffects=NoneOnDryRun,timeoutSeconds=10,admissionReviewVersions=v1,serviceName=rollout-gate,serviceNamespace=rollout-gate-system
// +kubebuilder:webhook:name=workers-version.rollout-gate.io,path=/guard-workers-version,mutating=false,failurePolicy=ignore,groups=cluster.x-k8s.io,versions=v1beta2,resources=machinedeployments,verbs=update,matchPolicy=Equivalent,sideEffects=NoneOnDryRun,timeoutSeconds=10,admissionReviewVersions=v1,serviceName=rollout-gate,serviceNamespace=rollout-gate-system

const (
	// confirmWithin is how long a write waits for an old pass to be confirmed. Denied at once, a client that
	// tries every ten minutes would find an old pass every time.
	confirmWithin = 5 * time.Second
	// decideAgain is the pause before a decision that lost a race, or waits for the controller, is made again.
	decideAgain = 250 * time.Millisecond
)

// versionGuard decides on a change of the Kubernetes version.
type versionGuard struct {
	client   client.Client
	decoder  admission.Decoder
	recorder events.EventRecorder
	// failClosed has an error refuse the write. Otherwise an error lets it through.
	failClosed bool
}

// versionChange is a write to a Cluster, a control plane or a MachineDeployment.
type versionChange struct {
	cluster client.ObjectKey
	// object is the metadata that is written, and to the version.
	object   metav1.ObjectMeta
	to, user string
	kind     string
	// from is a MachineDeployment's version before the write.
	from   string
	dryRun bool
}

// concerns reports whether the write asks for a new version of the Cluster.
func (c versionChange) concerns(plan upgrade.Plan) bool {
	switch c.kind {
	case clusterv1.ClusterKind:
		return plan.Topology
	case string(v1alpha1.KindMachineDeployment):
		return plan.Outruns(c.from, c.to)
	default:
		// A topology hands its version down to the control plane.
		return !plan.Topology && plan.ControlPlane.Name == c.object.Name
	}
}

// versionRuling is the outcome of one versionChange.
type versionRuling struct {
	upgrade.Decision
	// denial is the line for a denied caller, and audited what an auditing gate would hold.
	denial, audited string
}

func (g *versionGuard) Handle(ctx context.Context, req admission.Request) admission.Response {
	change, err := g.decode(req)
	var result versionRuling
	if err == nil {
		ctx = ctrl.LoggerInto(ctx, ctrl.LoggerFrom(ctx).WithValues("Cluster", klog.KRef(change.cluster.Namespace, change.cluster.Name), "version", change.to))
		result, err = g.rule(ctx, change)
	}
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Couldn't decide on a version")
	}
	switch {
	case change.dryRun:
	case err != nil:
		metrics.Decided(metrics.Version, !g.failClosed, metrics.Undecided)
	case result.Reason != "":
		metrics.Decided(metrics.Version, result.denial == "", result.Reason)
	}

	switch {
	case err != nil && (!g.failClosed || change.dryRun):
		return admission.Allowed("")
	case err != nil:
		return admission.Errored(http.StatusInternalServerError, fmt.Errorf("couldn't decide, so the version stays; try again, or annotate it %s=%q: %w",
			v1alpha1.OverrideVersionAnnotation, upgrade.OverrideValue(change.to, "<reason>"), err))
	case result.denial != "" && change.dryRun:
		// A GitOps tool sends no real write after a dry run that fails, and so would never make the request.
		return admission.Allowed("").WithWarnings(upgrade.DryRunWarning + result.Why)
	case result.denial != "":
		ctrl.LoggerFrom(ctx).V(2).Info("Denied a version", "why", result.denial)
		return admission.Denied(result.denial)
	case result.audited != "":
		return admission.Allowed("").WithWarnings("rollout-gate (Audit) would hold " + result.audited)
	default:
		return admission.Allowed("")
	}
}

func (g *versionGuard) decode(req admission.Request) (versionChange, error) {
	change := versionChange{cluster: client.ObjectKey{Namespace: req.Namespace}, kind: req.Kind.Kind, user: req.UserInfo.Username, dryRun: ptr.Deref(req.DryRun, false)}
	switch change.kind {
	case string(v1alpha1.KindMachineDeployment):
		before, after := &clusterv1.MachineDeployment{}, &clusterv1.MachineDeployment{}
		err := errors.Join(g.decoder.DecodeRaw(req.OldObject, before), g.decoder.DecodeRaw(req.Object, after))
		change.cluster.Name, change.object = before.Spec.ClusterName, after.ObjectMeta
		change.from, change.to = before.Spec.Template.Spec.Version, after.Spec.Template.Spec.Version
		return change, err
	case clusterv1.ClusterKind:
		cluster := &clusterv1.Cluster{}
		err := g.decoder.DecodeRaw(req.Object, cluster)
		change.cluster.Name, change.object, change.to = cluster.Name, cluster.ObjectMeta, cluster.Spec.Topology.Version
		return change, err
	}

	var before, after controlplane.Contract
	if err := json.Unmarshal(req.OldObject.Raw, &before); err != nil {
		return change, err
	}
	// The write may drop both, as kubectl replace does.
	change.cluster.Name = before.Labels[clusterv1.ClusterNameLabel]
	for _, ref := range before.OwnerReferences {
		if ref.Kind == clusterv1.ClusterKind {
			change.cluster.Name = ref.Name
		}
	}
	err := json.Unmarshal(req.Object.Raw, &after)
	change.object, change.to = after.ObjectMeta, after.Spec.Version
	return change, err
}

// rule decides again for as long as its write finds the record changed, and for a while if the controller is to confirm a pass.
func (g *versionGuard) rule(ctx context.Context, change versionChange) (result versionRuling, err error) {
	if change.cluster.Name == "" {
		return result, nil
	}
	giveUp := time.Now().Add(confirmWithin)
	err = wait.PollUntilContextTimeout(ctx, decideAgain, patience, true, func(ctx context.Context) (done bool, err error) {
		if result, err = g.decide(ctx, change); inventory.IsStale(err) {
			return false, nil
		}
		return !result.Momentary() || time.Now().After(giveUp), err
	})
	return result, err
}

func (g *versionGuard) decide(ctx context.Context, change versionChange) (versionRuling, error) {
	fleet, err := inventory.Get(ctx, g.client, change.cluster)
	if err != nil {
		return versionRuling{}, client.IgnoreNotFound(err)
	}
	v, ok := fleet.Clusters[0].Versioned()
	if !ok {
		return versionRuling{}, nil
	}
	plan := v.Plan(time.Now())
	if !change.concerns(plan) {
		return versionRuling{}, nil
	}
	// These may come in the same write as the version. The control plane's override goes for its pools too.
	workers := change.kind == string(v1alpha1.KindMachineDeployment)
	if !workers || !plan.Overridden(change.to) {
		plan.Override = change.object.Annotations[v1alpha1.OverrideVersionAnnotation]
	}
	plan.Unsafe = metav1.HasAnnotation(change.object, clusterv1.ClusterTopologyUnsafeUpdateVersionAnnotation)
	if change.kind == clusterv1.ClusterKind {
		plan.WrittenChange = new(model.ChangeOf(&change.object))
	}

	result := versionRuling{Decision: plan.Decide(change.to)}
	switch {
	case result.Momentary() && change.dryRun:
		return versionRuling{}, nil // The real write has it confirmed.
	case result.Reason == upgrade.Accepted:
		result.audited = plan.Audit(change.to)
	case !result.Allowed() && workers:
		result.denial = fmt.Sprintf("MachineDeployment %s would run ahead of its control plane. %s", change.object.Name, plan.Explain(result.Decision))
	case !result.Allowed():
		result.denial = plan.Explain(result.Decision)
	}
	if change.dryRun {
		return result, nil
	}

	spec := *plan.Record.Spec.DeepCopy()
	if spec.Upgrade = plan.Note(change.to, change.user, result.Decision); !equality.Semantic.DeepEqual(spec.Upgrade, plan.Record.Spec.Upgrade) {
		if err := v.ControlPlane.StoreSpec(ctx, g.client, spec); err != nil {
			return result, err
		}
	}
	if record := v.ControlPlane.Record; result.audited != "" && record != nil {
		g.recorder.Eventf(record, nil, corev1.EventTypeWarning, "WouldHaveHeld", "Audit", "Would have held %s", result.audited)
	}
	return result, nil
}
