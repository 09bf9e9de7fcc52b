package steps

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

type soak struct{ *v1alpha1.SoakStep }

func (soak) acts() bool { return true }

func (s soak) soakTime() time.Duration { return s.Duration.Duration }

func (s soak) validate(_ Phase, path *field.Path) field.ErrorList {
	return validatePositive(&s.Duration, path.Child("duration"))
}

func (s soak) check(_ context.Context, r *run) result {
	if r.progress.Started.IsZero() {
		r.progress.Started = r.now
	}
	// This finds a break that no check saw, as while the server was down. A time in the future is a wrong clock.
	if r.passingSince.After(r.progress.Started) && !r.passingSince.After(r.now) {
		r.progress.Started = r.passingSince.UTC()
	}
	end := r.progress.Started.Add(s.Duration.Duration)
	if r.Upgrade != nil {
		// The status of an upgrade's step has no field for the end, which may be days away.
		return soaking(end, r.now, "soaking for %s, until %s", s.Duration.Duration, end.Format(time.RFC3339))
	}
	return soaking(end, r.now, "soaking for %s", s.Duration.Duration)
}
