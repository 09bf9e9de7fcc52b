package steps

import (
	"context"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// devices is the step default-devices.
type devices struct{ onlyDefault }

func (devices) baselineList() v1alpha1.DifferenceKind { return v1alpha1.DifferenceDRA }

func (devices) check(ctx context.Context, r *run) result {
	b, err := r.Baseline()
	if err != nil {
		return errored(err)
	}
	return r.differing(b.MissingDevices(ctx, r.node))
}
