package steps

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// Finding is what one step says of one Machine.
type Finding struct {
	State State
	// Why and Differences are empty if the step passes.
	Why         string
	Differences []v1alpha1.Difference
}

// Look checks one of an owner's steps for a Machine, whatever the steps before it say, and writes nothing.
// A step that acts isn't run, and is unknown. The engine must have no Background, or slow checks would be unknown too.
func (e *Engine) Look(ctx context.Context, list []Step, step Step, target Target) Finding {
	res := e.look(ctx, list, step, target)
	return Finding{State: res.state, Why: wording.OneLine(res.why), Differences: sets.List(sets.New(res.differences...))}
}

func (e *Engine) look(ctx context.Context, list []Step, step Step, target Target) result {
	switch u := urlOf(step.kind, AfterCreate); {
	case step.Acts():
		return unknown("it acts")
	case !target.Machine.Status.NodeRef.IsDefined():
		return unknown(noNodeYet)
	case u != nil && e.AllowedURLs.CheckPattern(u) != nil:
		// The step's own message would blame the server's flag, and not the caller's.
		return unknown("it calls %s://%s, which --allow-url doesn't allow", u.Scheme, u.Host)
	}
	// No server has noted when it first missed something here, and every look would start the startupTimeout afresh.
	if saved := target.Memory.Steps[step.key()]; target.Memory.Joined.IsZero() && saved.Missed.IsZero() {
		saved.Missed = target.Machine.CreationTimestamp.Time
		target.Memory.set(step.key(), saved)
	}
	p := pass{engine: e, target: target, now: e.Clock.Now().UTC()}
	p.node, p.nodeErr = nodeOf(ctx, target)
	_, p.closed = deferDefaults(list, p.node)
	res, _ := p.check(ctx, step, time.Time{})
	return res
}
