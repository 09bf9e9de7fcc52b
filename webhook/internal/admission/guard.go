package admission

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/webhook/internal/metrics"
	"github.com/rollout-gate/rollout-gate/webhook/internal/scope"
)

// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get

// guard decides on a Machine's deletion. Each DELETE goes to one of two webhooks, which apply the same rule.
// They differ only when no server answers: one then denies the deletion, and the other admits it.
type guard struct {
	queue    *queue
	decoder  admission.Decoder
	recorder events.EventRecorder
	scope    scope.Scope
	// failsClosed is true for the webhook that gets the Machines of a rollout.
	failsClosed bool
	started     time.Time
}

// deletion is one DELETE, through the rounds that it takes.
type deletion struct {
	*guard
	machine *clusterv1.Machine
	dryRun  bool
	// readTwice is true once the deletion has waited for a second list of the Machines.
	readTwice bool
	// enforced is true if the last read showed an enforcing gate. Handle reads it also when it stops waiting for a round.
	enforced atomic.Bool
}

// answer is the outcome of a deletion. The zero answer admits it.
type answer struct {
	reason gate.Reason
	// uncounted is true in a Cluster with no gate, which the metric leaves out.
	uncounted bool
	// denial says why the deletion is denied, and warning why an auditing gate would deny it.
	denial, warning string
	// event is the text of an Event about the owner's record, if a warning is new.
	event string
	owner *inventory.Owner
}

func (g *guard) Handle(ctx context.Context, req admission.Request) admission.Response {
	machine := &clusterv1.Machine{}
	if err := g.decoder.DecodeRaw(req.OldObject, machine); err != nil {
		return undecided(ctx, err, g.failsClosed)
	}
	ctx, cancel := context.WithTimeout(about(ctx, machine), patience)
	defer cancel()

	d := &deletion{guard: g, machine: machine, dryRun: ptr.Deref(req.DryRun, false)}
	result, err := submit(ctx, g.queue, machine, g.failsClosed, d.decide)
	if (err != nil || result.denial != "") && g.namespaceDeleting(ctx, machine.Namespace) {
		result, err = answer{}, nil
	}

	var response admission.Response
	switch {
	case err != nil:
		// A guarded Machine that looks up to date may be the first victim of a rollout.
		keep := g.failsClosed || d.enforced.Load() || metav1.HasLabel(machine.ObjectMeta, v1alpha1.GuardedLabel)
		response, result.reason = undecided(ctx, err, keep), metrics.Undecided
	case result.denial != "":
		ctrl.LoggerFrom(ctx).V(2).Info("Denied a deletion", "why", result.denial)
		response = admission.Denied(result.denial)
	case result.warning != "":
		response = admission.Allowed("").WithWarnings("rollout-gate (Audit) would hold " + result.warning)
	default:
		response = admission.Allowed("")
	}
	if result.event != "" {
		g.recorder.Eventf(result.owner.Record, machine, corev1.EventTypeWarning, "WouldHaveHeld", "Audit", "Would have held %s", result.event)
	}
	if !d.dryRun && !result.uncounted {
		metrics.Decided(metrics.Deletion, response.Allowed, cmp.Or(result.reason, gate.Exempt))
	}
	return response
}

// decide applies the rule, and notes a reservation or a denial in the snapshot's record.
func (d *deletion) decide(_ context.Context, s *snapshot) (answer, error) {
	rollout := s.assess()
	d.enforced.Store(rollout.Policy.Enforcing())
	if !rollout.DeletionNeedsMachines() {
		return answer{reason: gate.Unguarded, uncounted: !s.cluster.Gated()}, nil
	}
	if !s.hasMachines {
		return answer{}, errNeedsMachines
	}
	if rollout.MayHideARollout() && !d.readTwice {
		d.readTwice = true
		return answer{}, errReadAgain
	}
	m, ok := rollout.Machine(d.machine.Name)
	if !ok {
		return answer{}, nil
	}
	// Verdicts from before this server started must be checked again. A dry run writes nothing, so it can't ask for that.
	if !d.dryRun {
		rollout = rollout.WatchedSince(d.scope.WatchedSince(s.cluster.Cluster, d.started, time.Now()))
	}

	decision := rollout.Decide(m)
	if !d.dryRun && (decision.Reason == gate.Admitted || !decision.Allowed()) {
		s.setStatus(rollout, rollout.Note(m, decision))
		// With maxDeleting 1, two owners may each reserve the one place at the same moment, each on its own record.
		// Both write and then read again, so at least one sees the other.
		if decision.Allowed() && rollout.SharesBudget() && s.changed() {
			return answer{}, errReadAgain
		}
	}
	if !decision.Allowed() {
		return answer{reason: decision.Reason, denial: rollout.Explain(decision)}, nil
	}

	result := answer{reason: decision.Reason, owner: s.owner}
	if audit := rollout.Audit(m); !audit.Allowed() {
		result.warning = rollout.Explain(audit)
		if status, message := s.owner.Recorded().Status, m.Name+": "+audit.Why; !d.dryRun && status.Audit.Message != message {
			status.Audit, result.event = v1alpha1.AuditReport{WouldHaveHeld: status.Audit.WouldHaveHeld + 1, Message: message}, message
			s.setStatus(rollout, status)
		}
	}
	if !d.dryRun && s.owner.Record != nil && rollout.AllGates.Audits() {
		status := *s.owner.Record.Status.DeepCopy()
		rollout.NoteAuditedDeletion(&status, m)
		s.setStatus(rollout, status)
	}
	return result, nil
}

// undecided answers a deletion that couldn't be decided. With keep, the Machine stays.
func undecided(ctx context.Context, err error, keep bool) admission.Response {
	ctrl.LoggerFrom(ctx).Error(err, "Couldn't decide on a deletion")
	if !keep {
		return admission.Allowed("")
	}
	// Never the cause's own code: a KubeadmControlPlane takes NotFound for success.
	return admission.Errored(http.StatusInternalServerError,
		fmt.Errorf("couldn't decide, so the Machine stays; try again, or annotate it %s=<reason>: %w", v1alpha1.OverrideAnnotation, err))
}

func (g *guard) namespaceDeleting(ctx context.Context, name string) bool {
	namespace := &corev1.Namespace{}
	return g.queue.client.Get(ctx, client.ObjectKey{Name: name}, namespace) == nil && namespace.DeletionTimestamp != nil
}
