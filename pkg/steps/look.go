package steps

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// Look checks one step for a Machine, whatever the steps before it say, and writes nothing.
// A step that acts isn't run, and is unknown. Give the engine no Background, or slow checks are too.
func (e *Engine) Look(ctx context.Context, step Step, target Target) (status metav1.ConditionStatus, why string) {
	res := e.look(ctx, step, target)
	return res.status, OneLine(res.why)
}

func (e *Engine) look(ctx context.Context, step Step, target Target) result {
	switch origin, refused := e.refusedOrigin(step); {
	case step.Acts():
		return unknown("it acts")
	case !target.Machine.Status.NodeRef.IsDefined():
		return unknown(model.NoNodeYet)
	case refused:
		return unknown("it calls %s, which --allow-url doesn't allow", origin)
	}
	target.Memory = Recall(target.Machine)
	p := pass{engine: e, target: target, now: e.Clock.Now().UTC()}
	p.node, p.nodeErr = nodeOf(ctx, target)
	res, _ := p.check(ctx, step, time.Time{})
	return res
}

// refusedOrigin spares the step's own refusal, which would blame the server's flag.
func (e *Engine) refusedOrigin(step Step) (string, bool) {
	caller, calls := step.kind.(interface{ endpoint() endpoint })
	if !calls || len(e.AllowedURLs.Check(v1alpha1.RolloutGateSpec{AfterCreate: []v1alpha1.Step{step.Spec}}, field.NewPath("spec"))) == 0 {
		return "", false
	}
	u, _ := caller.endpoint().sample(AfterCreate) // Check refuses only a URL that it has parsed.
	return u.Scheme + "://" + u.Host, true
}
