package steps

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/endpoint"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// Engine runs steps.
type Engine struct {
	// Management reads the management cluster. It must not cache Secrets.
	Management client.Reader
	// Live reads it with no cache. With none, a Target's Machine is taken to be up to date.
	Live  client.Reader
	Clock clock.PassiveClock
	// Background runs slow checks. With none, the caller waits for them.
	Background *Background
	// AllowedURLs is what http and prometheus steps may call.
	AllowedURLs endpoint.AllowedURLs
	// WholeMachine reads a Machine for a cel step, which may ask for any field. With none, a Target's Machine is whole.
	WholeMachine func(context.Context, *clusterv1.Machine) (*clusterv1.Machine, error)
	// Checked, if set, is told the result of every check of a step.
	Checked func(Step, metav1.ConditionStatus)
}

// Outcome is the result of one phase's steps.
type Outcome struct {
	Verdict v1alpha1.StepsVerdict
	// Obstructed is true when the step that the verdict names fails or waits, whether or not it counts.
	Obstructed bool
	// Again is how soon to run the steps even if nothing that they read changes. Zero is never.
	Again time.Duration
	// Steps is what each step that was reached found.
	Steps []v1alpha1.StepStatus
}

// Run takes a Machine or an upgrade through those of the steps that are in a phase.
func (e *Engine) Run(ctx context.Context, list []Step, phase Phase, target Target) Outcome {
	list = inPhase(list, phase)
	if phase != BeforeUpgrade && !target.Machine.Status.NodeRef.IsDefined() {
		return Outcome{Verdict: waitingForNode(list)}
	}
	p := pass{engine: e, target: target, now: e.Clock.Now().UTC()}
	if phase == AfterCreate {
		target.Memory.join(p.now)
	}
	if phase != BeforeUpgrade && len(list) > 0 {
		p.node, p.nodeErr = nodeOf(ctx, target)
		list, p.closed = deferDefaults(list, p.node)
	}
	for {
		// An action may change what the steps before it see.
		if outcome, acted := p.through(ctx, list); !acted {
			return outcome
		}
	}
}

const noNodeYet = "the Machine has no Node yet"

func waitingForNode(list []Step) v1alpha1.StepsVerdict {
	message := noNodeYet
	if len(list) > 0 {
		message = wording.OfStep(list[0].Name, message)
	}
	return v1alpha1.StepsVerdict{Status: metav1.ConditionUnknown, Reason: v1alpha1.WaitingForNodeReason, Message: message}
}

func nodeOf(ctx context.Context, target Target) (*corev1.Node, error) {
	node, name := &corev1.Node{}, target.Machine.Status.NodeRef.Name
	err := target.Workload.Cached.Get(ctx, client.ObjectKey{Name: name}, node)
	if apierrors.IsNotFound(err) {
		err = fmt.Errorf("the Node %s doesn't exist", name)
	}
	return node, err
}

// pass is one Machine's way through a list of steps, at one moment.
type pass struct {
	engine  *Engine
	target  Target
	now     time.Time
	node    *corev1.Node
	nodeErr error
	// closed is true while a listed step waits for a taint to go or a label to come.
	closed bool
}

// through checks the steps in order, up to the first that counts and doesn't pass, or that finishes an action.
func (p *pass) through(ctx context.Context, list []Step) (outcome Outcome, acted bool) {
	outcome.Verdict = verdictOf(Step{}, passes())
	// An auditing gate beside an enforcing one stops its own later steps, and no others.
	stopped := sets.New[string]()
	var passingSince time.Time
	// shown is the worst result so far of a step that counts, and shownBy that step.
	shown, shownBy := passes(), Step{}
	for i, step := range list {
		if !looksPast(shownBy, shown, step) {
			break
		}
		if !step.Counts && stopped.Has(step.Gate.Name) {
			continue
		}
		res, done := p.check(ctx, step, passingSince)
		if p.engine.Checked != nil {
			p.engine.Checked(step, res.state.Status())
		}
		if done {
			return Outcome{}, true
		}
		outcome.Again = Sooner(outcome.Again, res.again)
		outcome.Steps = append(outcome.Steps, v1alpha1.StepStatus{Name: step.Name, Status: res.state.Status(), Reason: res.state.Reason(), Message: wording.OneLine(res.why)})
		if res.passes() {
			if step.Spec.Mode != v1alpha1.ModeAudit && (step.Counts || !slices.ContainsFunc(list[i:], counts)) {
				passingSince = latest(passingSince, res.since)
			}
			continue
		}

		if step.Counts && bySeverity(res, shown) > 0 || outcome.Verdict.Reason == v1alpha1.PassedReason {
			outcome.Verdict, outcome.Obstructed = verdictOf(step, res), res.known()
			if step.Counts {
				shown, shownBy = res, step
			}
		}
		if step.Spec.Mode == v1alpha1.ModeAudit {
			continue
		}
		// A step that couldn't look yet doesn't restart a soak. Otherwise every restart of the server would.
		if !res.unseen {
			p.breakSoaks(step, list[i+1:])
		}
		if !step.Counts {
			stopped.Insert(step.Gate.Name)
		}
	}
	return outcome, false
}

// looksPast reports whether a step is still checked after an earlier step's result. A wait mustn't hide a failure.
// So steps that look are checked during stableFor, and all default steps are checked while one of them waits.
func looksPast(earlier Step, res result, step Step) bool {
	switch res.severity() {
	case isPassed:
		return true
	case soaks:
		return !earlier.Acts() && !step.Acts()
	case waits:
		return earlier.isDefault && step.isDefault
	default:
		return false
	}
}

func counts(s Step) bool { return s.Counts }

func verdictOf(step Step, res result) v1alpha1.StepsVerdict {
	verdict := v1alpha1.StepsVerdict{Status: res.state.Status(), Reason: res.state.Reason()}
	if res.passes() {
		return verdict
	}
	differences := sets.List(sets.New(res.differences...))
	verdict.Message = wording.OneLine(wording.OfStep(step.Name, res.why))
	verdict.Step = &v1alpha1.StepDetail{Name: step.Name, Differences: differences[:min(len(differences), v1alpha1.MaxStepDifferences)]}
	if !res.until.IsZero() {
		// A stored time has whole seconds.
		verdict.Step.Until = &metav1.Time{Time: res.until.Add(time.Second - 1).Truncate(time.Second)}
	}
	if !step.Counts {
		verdict.Status, verdict.Reason = metav1.ConditionTrue, v1alpha1.AuditFailedReason
	}
	return verdict
}

func (p *pass) breakSoaks(failing Step, later []Step) {
	p.target.Memory.BreakSoaks(slices.DeleteFunc(slices.Clone(later), func(s Step) bool { return !failing.Counts && failing.Gate != s.Gate }))
}

// check runs one step, and reports whether that finished an action.
func (p *pass) check(ctx context.Context, step Step, passingSince time.Time) (res result, done bool) {
	if step.invalid != nil {
		return unknown("gate %s is invalid: %v", step.Gate.Name, step.invalid), false
	}
	if step.Phase == AfterCreate && p.target.Accepted.Has(model.MachineStep(p.target.Machine.Name, step.Name)) {
		p.target.Memory.StopWaiting([]Step{step})
		return passes(), false
	}
	saved, begun := p.target.Memory.Steps[step.key()]
	r := &run{Target: p.target, engine: p.engine, step: step, now: p.now, node: p.node, closed: p.closed, progress: &saved, passingSince: passingSince}
	defer func() { p.target.Memory.set(step.key(), saved) }()

	if step.Acts() {
		if !begun && r.excused() {
			return passes(), false
		}
		if res, settled := r.settled(ctx); settled {
			return res, false
		}
	}
	if p.nodeErr != nil {
		return errored(p.nodeErr), false
	}

	if res = step.kind.check(ctx, r); res.severity() <= soaks {
		saved.Missed = time.Time{}
	}
	// A Node that is at work gets no label, which would start an agent there. A replacement needs the label to pass.
	if saved.Label = ""; res.awaitsAgent && (begun || r.Replacing || !r.excused()) {
		saved.Label = step.waitingLabel()
	}
	if done = step.Acts() && res.passes(); done {
		saved.Done = p.now
	}
	return res, done
}
