package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/rollout-gate/rollout-gate/test/lab"
)

// site is a lab that stories play in.
type site struct {
	lab *lab.Lab
	// server is nil until install.
	server *lab.Server
	// kubectl builds the plugin when the first story needs it.
	kubectl func() (lab.Kubectl, error)
}

func newSite(l *lab.Lab) *site {
	return &site{lab: l, kubectl: sync.OnceValues(func() (lab.Kubectl, error) { return l.Kubectl(context.Background()) })}
}

func (at *site) install(ctx context.Context, args ...string) (err error) {
	at.server, err = at.lab.Install(ctx, args...)
	return err
}

// stop ends the lab, and says what went wrong in it that no story has seen.
func (at *site) stop() error {
	err := errors.Join(at.lab.Crashed(), at.lab.Stop())
	if at.server == nil {
		return err
	}
	lines, readErr := at.server.Forbidden()
	if len(lines) > 0 {
		readErr = fmt.Errorf("the RBAC in manifests/ lacks permissions that the server needs:\n%s", strings.Join(lines, "\n"))
	}
	return errors.Join(err, readErr)
}

// ownLab starts a lab for one test.
func ownLab(t *testing.T, apiServerArgs ...string) *site {
	t.Helper()
	l, err := lab.Start(t.Context(), os.Stderr, apiServerArgs...)
	if err != nil {
		t.Fatal(err)
	}
	own := newSite(l)
	t.Cleanup(func() {
		if err := own.stop(); err != nil {
			t.Errorf("%v\nthe lab's logs are in %s", err, l.Dir)
		}
	})
	return own
}

// These stories would disturb the others, so each gets a lab of its own, with nothing of ours installed yet.
func TestWithTheServerStoppedOrAbsent(t *testing.T) {
	for name, tell := range map[string]func(*testing.T, *site){
		"a rollout loses nothing":     aRolloutThatStartsWhileTheServerIsDownLosesNothing,
		"a soak outlasts a restart":   aSoakStartsOverAfterABreakButNotAfterARestart,
		"a canary outlasts a restart": oneApprovalLetsOneRolloutThrough,
		"a version can be overridden": anUpgradeOutlastsARestartAndCanBeOverridden,
		"the plugin works":            thePluginWorksWhileTheServerIsDown,
		"label needs nothing of ours": thePluginLabelsARolloutWithNothingInstalled,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tell(t, ownLab(t))
		})
	}
}
