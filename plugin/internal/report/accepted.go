package report

import (
	"fmt"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/plugin/internal/acceptance"
)

func acceptedBy(r gate.Rollout) []Acceptance {
	var all []Acceptance
	for _, a := range acceptance.InForce(r) {
		all = append(all, Acceptance{Name: a.Name, Generation: a.Generation, Reason: a.Reason, Annotation: a.Key})
	}
	return all
}

func acceptanceNotices(s subject) []Notice {
	var notices []Notice
	for _, r := range s.rollouts {
		for _, a := range r.Owner.Acceptances {
			if err := acceptance.Validate(a); err != nil {
				owner := wording.Owner(r.Owner.Kind, r.Owner.Name)
				notices = append(notices, Notice{BadAcceptance, fmt.Sprintf("The annotation %s of %s is ignored: %v.", a.Key, owner, err)})
			}
		}
	}
	return notices
}
