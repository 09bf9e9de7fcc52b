package addonsync

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/addons"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
	"github.com/rollout-gate/rollout-gate/webhook/internal/announce"
)

// conclude records an Event for each thing that a pass did or newly found, and returns its memo.
func (k *Keeper) conclude(ctx context.Context, p *pass, last *memo) *memo {
	event := func(eventType, reason, format string, args ...any) {
		announce.Apart(ctx, k.recorder, p.cluster, eventType, reason, "KeepAddons", wording.OneLine(fmt.Sprintf(format, args...)))
	}
	next := &memo{inputs: p.inputs, configMaps: p.configMaps, failures: map[copyKey]error{}}
	unchanged := reflect.DeepEqual(next.inputs, last.inputs) && maps.Equal(next.configMaps, last.configMaps)
	for _, c := range p.copies {
		if c.Err == nil {
			continue
		}
		key := copyKey{c.Addon, c.Version}
		before := last.failures[key]
		if unchanged && sameTypos(c.Err, before) {
			c.Err = before
		}
		next.failures[key] = c.Err
		// The controller reports the failures that count. A paused Cluster may be in a move, and its ConfigMaps may arrive later.
		if fresh := before == nil || before.Error() != c.Err.Error(); fresh && !c.Counts && !p.inputs.paused && !errors.Is(c.Err, steps.ErrUnreachable) {
			event(corev1.EventTypeWarning, v1alpha1.AddonFailedReason, "%s: %s (Audit): %v", c.Version, c.Addon, c.Err)
		}
	}
	for _, c := range p.applied {
		event(corev1.EventTypeNormal, "AddonApplied", "Applied %s for %s", c.Addon, c.Version)
	}
	for _, ref := range p.removed {
		event(corev1.EventTypeNormal, "AddonRemoved", "Removed %s, which no version needs", ref)
	}
	if p.removeErr != nil {
		next.failures[copyKey{}] = p.removeErr
		if last.failures[copyKey{}] == nil {
			event(corev1.EventTypeWarning, "AddonNotRemoved", "%v", p.removeErr)
		}
	}

	next.problems, next.due = p.problems(), k.clock.Now().Add(restInterval)
	if len(next.failures) > 0 || p.chainsErr != nil {
		next.due = k.clock.Now().Add(retryInterval)
	}
	return next
}

// sameTypos reports whether two errors are about the unknown fields of one object. The API server
// names one of them at random, which would rewrite the request's status at every try.
func sameTypos(a, b error) bool {
	typosIn := func(err error) addons.Ref {
		if r, ok := errors.AsType[*refusal](err); ok && apierrors.IsInternalError(err) && strings.Contains(err.Error(), "typed patch") {
			return r.object
		}
		return addons.Ref{}
	}
	return typosIn(a) != addons.Ref{} && typosIn(a) == typosIn(b)
}

// problems says for each version why it isn't ready for its first Machine.
func (p *pass) problems() map[string]string {
	problems := map[string]string{}
	for _, c := range p.copies {
		chain, distant := p.chains[c.Version]
		onTheWay := slices.IndexFunc(chain, func(version string) bool { return p.copies.Failure(version) != nil })
		var problem string
		switch failure := p.copies.Failure(c.Version); {
		case !c.Counts:
			continue
		case failure != nil:
			problem = fmt.Sprintf("%s: %v", failure.Addon, failure.Err)
		case distant && p.chainsErr != nil:
			problem = fmt.Sprintf("%s: the versions on the way aren't known: %v", c.Addon, p.chainsErr)
		case onTheWay >= 0:
			failure = p.copies.Failure(chain[onTheWay])
			problem = fmt.Sprintf("%s: for %s, which is on the way: %v", failure.Addon, failure.Version, failure.Err)
		default:
			continue
		}
		problems[c.Version] = wording.OneLine(problem)
	}
	return problems
}
