package e2e

import (
	"slices"
	"testing"

	"github.com/rollout-gate/rollout-gate/test/lab/daemons"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

// These stories have no gate. They show that each of the lab's operations does what the others rely on,
// and that the witness has nothing against a good rollout.

func (o owner) wantReplaced(by func()) {
	o.s.t.Helper()
	before := o.machines().Names()
	by()
	o.waitRolledOut()
	for _, name := range o.machines().Names() {
		if slices.Contains(before, name) {
			o.s.t.Fatalf("%s was not replaced", name)
		}
	}
}

func TestLabChangesReplaceMachines(t *testing.T) {
	t.Parallel()
	for name, shape := range map[string][]fixture.Option{"plain": nil, "topology": {fixture.Topology()}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := begin(t, append(shape, fixture.Workers("md", 1))...)
			for _, o := range s.owners() {
				o.wantReplaced(func() { o.setImage("v2") })
				o.wantReplaced(func() { o.setConfig("v2") })
				o.wantReplaced(o.rolloutAfter)
			}
			s.pool("md").wantReplaced(func() {
				cp := s.controlPlane()
				cp.wantReplaced(func() { cp.setVersion(fixture.NextVersion) })
				s.pool("md").setVersion(fixture.NextVersion)
			})
			s.pool("md").scale(2)
			s.pool("md").waitWorking(2)
		})
	}
}

func TestLabFaultsTakeEffect(t *testing.T) {
	t.Parallel()
	s := begin(t, fixture.HealthCheck(), fixture.Workers("md", 1, fixture.OnDelete()), fixture.StandaloneSet("ms", 1))
	cp, md, ms := s.controlPlane(), s.pool("md"), s.pool("ms")

	cp.wantReplaced(func() { s.expireCertificates(cp.machines()[0].Name) })
	md.wantReplaced(func() { s.remediate(md.machines()[0].Name) })

	ms.setFloor(0)
	dead := ms.machines()[0].Name
	s.killNode(dead)
	ms.waitGone(dead)
	ms.waitWorking(1)
	s.must(equal("the lowest count", ms.lowest(), 0))

	s.addDaemon("log-agent")
	s.breakOn(daemons.On("log-agent", md.machines()[0].Name))
	md.waitWorking(0)
	s.mend()
	md.waitWorking(1)
}
