package cmd

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/plugin/internal/management"
	"github.com/rollout-gate/rollout-gate/plugin/internal/view"
)

func (o *undoOptions) completeRollout() error {
	switch {
	case o.rollout < 0:
		return errors.New("--rollout must be a rollout's number, such as 3")
	case o.rollout > 0 && o.target.owner == "":
		return errors.New("--rollout needs an owner, since each owner counts its own rollouts")
	default:
		return nil
	}
}

// checkNumber refuses any rollout but the one that --rollout names.
func (o *undoOptions) checkNumber(target pausable) error {
	if o.rollout == 0 {
		return nil
	}
	switch id, stored := target.rollouts[0].Identity(); {
	case id.Number == 0:
		return fmt.Errorf("there is nothing to undo: %s is in no rollout", target.name)
	case !stored:
		return fmt.Errorf("nothing was changed, since the server hasn't numbered the running rollout of %s; look at status, and leave out --rollout", target.name)
	case id.Number != o.rollout:
		return fmt.Errorf("nothing was changed, since %s is in rollout %d, not %d", target.name, id.Number, o.rollout)
	default:
		return nil
	}
}

// checkStillRunning reads the Cluster again, since planning takes a while. A rollout can end with no change to
// its owner's spec, and to undo it then would replace every Machine once more.
func (o *undoOptions) checkStillRunning(ctx context.Context, c *management.Connection, planned pausable) error {
	latest, err := o.target.find(ctx, c, o.Clock.Now())
	if err != nil {
		return err
	}
	for _, before := range planned.rollouts {
		// Its number may have risen, if Cluster API has only now seen the last edit. A new edit makes the write conflict.
		if before.Owner.InRollout() && !slices.ContainsFunc(latest.rollouts, func(r gate.Rollout) bool {
			id, _ := r.Identity()
			return r.Owner.Ref() == before.Owner.Ref() && id.Number != 0
		}) {
			return fmt.Errorf("nothing was changed, since the rollout of %s has just ended: look at status again", wording.Owner(before.Owner.Kind, before.Owner.Name))
		}
	}
	return o.checkNumber(latest)
}

// offerNumber follows the dry run of one owner with the command that undoes the rollout that was shown, and no later one.
func (o *undoOptions) offerNumber(target pausable) {
	if o.target.owner == "" {
		return
	}
	if id, stored := target.rollouts[0].Identity(); stored {
		command := []string{"undo", target.cluster.Name, target.name, "--rollout", fmt.Sprint(id.Number)}
		if o.force {
			command = append(command, "--force")
		}
		o.say("To undo this rollout, and no later one:")
		o.say("  " + view.CommandLine(o.advised(target.cluster.Namespace, command...)))
	}
}
