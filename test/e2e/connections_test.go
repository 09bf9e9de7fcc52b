package e2e

import (
	"context"
	"errors"
	"testing"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

func TestAConnectionEndsAtRestAndComesBackForARollout(t *testing.T) {
	t.Parallel()
	s := begin(t, fixture.Workers("md", 1))
	md := s.pool("md")
	connections := func(want float64) func(context.Context) error {
		return func(ctx context.Context) error {
			m, err := lab.Scrape(ctx, s.at.server.DiagnosticsAddr)
			return errors.Join(err, equal("the connections", m.Sum("capi_cluster_cache_connection_up", "cluster_namespace", s.cluster.Namespace), want))
		}
	}

	gateWorkers(s, func(spec *v1alpha1.RolloutGateSpec) { spec.AfterCreate = nil })
	s.eventually("the connection of that check ends", connections(0))

	s.breakOn("bad")
	md.setImage("bad")
	md.firstStepped("bad").waitShows("False StepFailed default-daemons: kube-system/node-agent is not Ready (CrashLoopBackOff)")
	s.must(connections(1)(t.Context()))
	s.mend()
	md.waitRolledOut()
}
