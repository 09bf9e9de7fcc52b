package cmd

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/upgrade"
	"github.com/rollout-gate/rollout-gate/plugin/internal/management"
	"github.com/rollout-gate/rollout-gate/plugin/internal/report"
	"github.com/rollout-gate/rollout-gate/plugin/internal/terminal"
	"github.com/rollout-gate/rollout-gate/plugin/internal/view"
)

const (
	// The pause between two looks at the Cluster doubles from the first of these to the second.
	firstUpgradePause, longestUpgradePause = 50 * time.Millisecond, 3 * time.Second
	// upgradeTries is how many requests in a row may fail with a temporary error, as while an API server restarts.
	upgradeTries = 5
)

// upgrader is one run of the upgrade command. All that it goes by is in the management cluster.
type upgrader struct {
	*upgradeOptions
	c        *management.Connection
	deadline <-chan time.Time

	fleet inventory.Fleet
	v     inventory.Versioned
	plan  upgrade.Plan
	// shown has by topic what was last printed.
	shown map[string]string
}

func (u *upgrader) read(ctx context.Context) error {
	fleet, v, err := readVersioned(ctx, u.c, u.cluster)
	if err == nil {
		u.fleet, u.v, u.plan = fleet, v, v.Plan(u.Clock.Now())
	}
	return err
}

// errUpgradeTimeout is for the caller of until to put into words.
var errUpgradeTimeout = errors.New("timed out")

// until calls advance on what was read, and then on each new reading, until it is done.
func (u *upgrader) until(ctx context.Context, advance func(context.Context) (done bool, err error)) error {
	done, err := advance(ctx)
	for pause, failures := firstUpgradePause, 0; ; pause = min(2*pause, longestUpgradePause) {
		if failures++; err == nil {
			failures = 0
		}
		if err == nil && done || err != nil && (!transient(err) || failures >= upgradeTries) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-u.deadline:
			if err != nil {
				return err
			}
			return errUpgradeTimeout
		case <-time.After(pause):
		}
		if err = u.read(ctx); err == nil {
			done, err = advance(ctx)
		}
	}
}

func transient(err error) bool {
	_, unreachable := errors.AsType[*url.Error](err)
	return unreachable || apierrors.IsInternalError(err) || apierrors.IsServiceUnavailable(err) || apierrors.IsTimeout(err) ||
		apierrors.IsServerTimeout(err) || apierrors.IsTooManyRequests(err) || apierrors.IsConflict(err)
}

// look returns the Cluster as status would show it, and warns once of a server that is down.
func (u *upgrader) look(ctx context.Context) report.Cluster {
	in := report.Input{Fleet: u.fleet, Flags: u.targetFlags(), Now: u.Clock.Now()}
	if u.fleet.Installed {
		in.Deployment = u.c.ServerDeployment(ctx)
	}
	r := report.Build(in)
	if u.news("server", string(r.Server.State)) && r.Server.State != report.ServerUp && u.fleet.Installed {
		u.warn(r.Server.Message)
	}
	return r.Clusters[0]
}

// news reports whether text differs from what was last shown on a topic, and takes it as shown.
func (u *upgrader) news(topic, text string) bool {
	last := u.shown[topic]
	u.shown[topic] = text
	return text != last
}

// tell prints sentences, unless they were the last on their topic.
func (u *upgrader) tell(topic, text string) {
	if u.news(topic, text) && text != "" {
		u.explain(text)
	}
}

func (u *upgrader) style() view.Options {
	return view.Options{Colour: terminal.Painter(u.Colour(u.Out))}
}

// handOver ends a run that has written all that it should.
func (u *upgrader) handOver(message string) {
	if u.dryRun == dryRunNone {
		command := u.advised(u.v.Namespace, "wait", u.cluster)
		fmt.Fprint(u.Out, view.Advice(report.Advice{Message: message, Command: command}, u.style()))
	}
}
