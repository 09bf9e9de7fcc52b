package upgrade

import (
	"testing"
	"time"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

func TestAVersionIsAcceptedWhenItIsSentAgainAfterItsStepsPass(t *testing.T) {
	s := under(t, board)
	s.send(next, WaitingForSteps, "beginning with board", "send the change again", "status prod -n fleet")
	s.check(fails)
	s.send(next, WaitingForSteps, "v1.34.0 waits for board: needs approval")
	s.check(passes)
	want(t, "the version", s.Version, old)
	s.send(next, Accepted)
	want(t, "the ending", s.check(passes), Written)
	want(t, "the status", s.Record.Status.Upgrade, nil)
}

func TestWhichGatesHaveASay(t *testing.T) {
	const workersOnly = "targets: {workers: {}}, "
	for spec, mode := range map[string]v1alpha1.Mode{
		"afterCreate: [{name: a, approval: {}}]": "",
		board:                                    v1alpha1.ModeEnforce,
		"addons: [{name: dns}]":                  v1alpha1.ModeEnforce,
		weekend:                                  v1alpha1.ModeEnforce,
		workersOnly + board:                      v1alpha1.ModeEnforce,
		workersOnly + weekend:                    "",
		"mode: Audit, " + board:                  v1alpha1.ModeAudit,
		"mode: Audit, " + weekend:                v1alpha1.ModeAudit,
		"beforeUpgrade: [{name: a, mode: Audit, approval: {}}]": v1alpha1.ModeAudit,
	} {
		s := under(t, spec)
		want(t, "the mode under "+spec, s.plan().Mode(), mode)
		want(t, "that it is denied under "+spec, !s.plan().Decide(next).Allowed(), mode == v1alpha1.ModeEnforce)
	}
}

func TestAPassCountsOnlyForWhatWasChecked(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*story)
		to     string
	}{
		"another version":     {func(*story) {}, "v1.34.1"},
		"an edited gate":      {func(s *story) { s.gates[0].Generation++ }, next},
		"a gate made anew":    {func(s *story) { s.gates[0].UID = "new" }, next},
		"a further gate":      {func(s *story) { s.gates = under(t, board, board).gates }, next},
		"another start":       {func(s *story) { s.Version = "v1.33.3" }, next},
		"a request made anew": {func(s *story) { s.store(nil); s.after(time.Second).send(next, WaitingForSteps) }, next},
	} {
		t.Run(name, func(t *testing.T) {
			s := under(t, board)
			s.send(next, WaitingForSteps)
			s.check(passes)
			c.change(s)
			s.send(c.to, WaitingForSteps)
		})
	}
}

func TestAnOldPassMustBeConfirmed(t *testing.T) {
	s := under(t, board)
	s.send(next, WaitingForSteps)
	s.check(passes)
	s.after(10*time.Minute).send(next, Rechecking)
	writes := s.writes
	s.after(time.Second).send(next, Rechecking)
	want(t, "the number of writes while the controller doesn't answer", s.writes, writes)
	s.check(fails)
	s.send(next, WaitingForSteps)

	s.check(passes)
	s.after(10*time.Minute).send(next, Rechecking)
	s.after(-3 * time.Second).check(passes) // The controller's clock is behind.
	s.after(4*time.Second).send(next, Accepted)
}

func TestWindowsDecideWhenAVersionIsAccepted(t *testing.T) {
	s := under(t, weekend)
	s.send(next, OutsideWindow, "the next window opens Sat 2027-03-06 00:00 UTC")
	want(t, "the request", s.requested(), next)
	s.after(5*24*time.Hour).send(next, Accepted)

	s = under(t, board, weekend)
	s.send(next, WaitingForSteps)
	s.check(passes)
	s.send(next, OutsideWindow)

	under(t, `windows: {allow: [{start: "00:00", end: "00:00", timeZone: Mars/Base}]}`).send(next, OutsideWindow, "IANA")
}

func TestAnAddonThatIsNotAppliedHoldsOnlyItsVersion(t *testing.T) {
	s := under(t, "addons: [{name: dns}]")
	s.send(next, WaitingForSteps, "its add-ons")
	s.check(Findings{AddonProblems: map[string]string{next: "dns: no value for TAG"}})
	s.send(next, WaitingForSteps, "add-on dns: no value for TAG")
	s.check(Findings{Verdict: passes.Verdict, AddonProblems: map[string]string{old: "dns: refused"}})
	s.send(next, Accepted)
	s.check(Findings{AddonProblems: map[string]string{old: "dns: refused"}})
	want(t, "the problem", s.Record.Status.Upgrade.AddonProblems[0], v1alpha1.AddonProblem{Version: old, Message: "dns: refused"})
}

func TestWhatIsNeverDenied(t *testing.T) {
	for name, c := range map[string]struct {
		given func(*story)
		to    string
		want  Reason
	}{
		"an override":                     {func(s *story) { s.Override = "v1.34.0: urgent" }, next, Exempt},
		"but not one with no reason":      {func(s *story) { s.Override = "v1.34.0: " }, next, WaitingForSteps},
		"nor one for a longer version":    {func(s *story) { s.Override = "v1.34.10: urgent" }, "v1.34.1", WaitingForSteps},
		"a rollback":                      {func(s *story) { s.Version = next }, old, Exempt},
		"but not to a deleting Machine's": {func(s *story) { s.ControlPlane.Machines = []model.Machine{{Version: next, Deleting: true}} }, next, WaitingForSteps},
		"a Cluster that is deleting":      {func(s *story) { s.ControlPlane.Deleting = true }, next, Exempt},
		"a Cluster whose gate has gone":   {func(s *story) { s.gates = nil }, next, Exempt},
	} {
		t.Run(name, func(t *testing.T) {
			s := under(t, board+", "+weekend)
			c.given(s)
			s.send(c.to, c.want)
			want(t, "that it made a request", s.requested() != "", c.want != Exempt)
		})
	}
}

func TestAVersionThatClusterAPIRefusesReplacesNoRequest(t *testing.T) {
	s := under(t, board)
	s.send(next, WaitingForSteps)
	s.send("v1.43.0", Impossible, "can't skip a minor version")
	s.send("v1.34", Impossible, "isn't a Kubernetes version")
	s.Topology = true
	s.send("v1.33.1", Impossible, "can't go back")
	want(t, "the request", s.requested(), next)

	s.send("v1.35.0", WaitingForSteps) // Its ClusterClass may allow that.
	s.Unsafe = true
	s.send("v1.33.1", WaitingForSteps)
}

func TestVersionsAreReadAsClusterAPIStoresThem(t *testing.T) {
	for text, normal := range map[string]string{
		"1.34.0": next, " v1.34.0\n": next, "v1.34.0-rc.1+vendor.2": "v1.34.0-rc.1+vendor.2",
		"": "", "v1.34": "", "vv1.34.0": "", "v1.034.0": "", "v1.34.0 now": "", "latest": "",
	} {
		got, err := ParseVersion(text)
		want(t, "the version of "+text, got, normal)
		want(t, "that it is refused", err != nil, normal == "")
	}
	want(t, "that a later build is ahead", Ahead("v1.34.0+b.10", "v1.34.0+b.9"), true)
	want(t, "that an earlier build with a name is ahead", Ahead("v1.34.0+rke2r9", "v1.34.0+rke2r10"), false)
	want(t, "that a release candidate is ahead", Ahead("v1.34.0-rc.1", next), false)
}
