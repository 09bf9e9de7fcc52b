package report

import (
	"cmp"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/generation"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/policy"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
	"github.com/rollout-gate/rollout-gate/pkg/upgrade"
	"github.com/rollout-gate/rollout-gate/plugin/internal/acceptance"
	"github.com/rollout-gate/rollout-gate/plugin/internal/change"
	"github.com/rollout-gate/rollout-gate/plugin/internal/undo"
)

// Input is all that a Report is made from.
type Input struct {
	Fleet inventory.Fleet
	// Owner narrows the report of one Cluster to that owner. It may be nil.
	Owner *v1alpha1.OwnerReference
	// Unread has, by Cluster, why some owner's builds couldn't be read.
	Unread map[client.ObjectKey]error
	// Changes has, by the owner's UID, those whose templates were compared. Any other change only gets its names.
	Changes map[types.UID]*change.Change
	// Deployment is the server's, or nil if there is none to be seen.
	Deployment *appsv1.Deployment
	// Flags go into each advised command, so that it reaches the same management cluster.
	Flags []string
	Now   time.Time
}

// subject is a Cluster under its gates. Its Owners and rollouts are in the same order.
type subject struct {
	*inventory.Cluster
	rollouts []gate.Rollout
	// plan has the request that a running server would have now. It is nil if no gate can hold the Cluster's version.
	plan *upgrade.Plan
}

// request is the requested version, or nil if there is none that a gate covers.
func (s subject) request() *v1alpha1.UpgradeRequest {
	if s.plan == nil || s.plan.Mode() == "" {
		return nil
	}
	return s.plan.Record.Spec.Upgrade
}

// narrowedTo comes after Assess, since an owner's decisions depend on the Cluster's other owners.
func (s subject) narrowedTo(ref v1alpha1.OwnerReference) subject {
	i, cluster := slices.IndexFunc(s.Owners, func(o inventory.Owner) bool { return o.Ref() == ref }), *s.Cluster
	cluster.Owners, s.rollouts = cluster.Owners[i:i+1], s.rollouts[i:i+1]
	s.Cluster = &cluster
	return s
}

func subjectsOf(in Input) []subject {
	subjects := make([]subject, len(in.Fleet.Clusters))
	for i, cluster := range in.Fleet.Clusters {
		subjects[i] = subject{Cluster: cluster, rollouts: cluster.Assess(in.Now)}
		if v, ok := cluster.Versioned(); ok {
			plan := v.Plan(in.Now)
			plan.Record.Spec.Upgrade, _ = plan.Advance()
			subjects[i].plan = &plan
		}
		if in.Owner != nil {
			subjects[i] = subjects[i].narrowedTo(*in.Owner)
		}
	}
	return subjects
}

// Build makes the Report.
func Build(in Input) Report {
	if in.Deployment == nil {
		in.Fleet = in.Fleet.InForce()
	}
	subjects := subjectsOf(in)
	r := Report{
		TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "StatusReport"},
		Time:     metav1.NewTime(in.Now),
		Server:   serverOf(in, subjects),
		Clusters: []Cluster{},
	}
	for _, s := range subjects {
		c := Cluster{Namespace: s.Namespace, Name: s.Name, Gates: gatesOf(s), Upgrade: upgradeOf(s, in.Now), Owners: []Owner{}}
		if order := s.Fleet.Order; order.Wave != "" {
			c.Wave = &Order{FleetGate: order.FleetGate, Name: order.Wave}
		}
		for i, rollout := range s.rollouts {
			o := ownerOf(s.Cluster, s.Owners[i], rollout, in.Now)
			o.Change = cmp.Or(in.Changes[rollout.Owner.UID], o.Change)
			o.Standing = standingOf(o, rollout, s, in.Now)
			o.State = o.Standing.State
			c.Owners = append(c.Owners, o)
		}
		c.Notices = noticesOf(s, c, r.Server.State, in.Unread[client.ObjectKeyFromObject(s)])
		c.Advice = adviceFor(s, c, r.Server.State, in.Flags)
		r.Clusters = append(r.Clusters, c)
	}
	return r
}

func gatesOf(s subject) []Gate {
	var selecting []*v1alpha1.RolloutGate
	for _, r := range s.rollouts {
		selecting = append(selecting, r.AllGates.Gates...)
	}
	if s.plan != nil && inventory.HasOtherControlPlane(s.Cluster.Cluster) {
		selecting = append(selecting, s.plan.Gates...)
	}
	for i := range s.Gates {
		if len(s.rollouts) == 0 && policy.SelectsCluster(&s.Gates[i], s.Selectable()) {
			selecting = append(selecting, &s.Gates[i])
		}
	}
	gates := []Gate{}
	for _, g := range selecting {
		fleet, ofFleet := policy.FleetGateOf(g)
		gates = append(gates, Gate{Name: g.Name, Mode: modeOf(policy.Enforces(g)), Hidden: ofFleet && slices.Contains(s.Hidden, fleet)})
	}
	slices.SortFunc(gates, func(a, b Gate) int { return cmp.Compare(a.Name, b.Name) })
	return slices.Compact(gates)
}

func modeOf(enforcing bool) v1alpha1.Mode {
	if enforcing {
		return v1alpha1.ModeEnforce
	}
	return v1alpha1.ModeAudit
}

func ownerOf(c *inventory.Cluster, objects inventory.Owner, r gate.Rollout, now time.Time) Owner {
	status, list := objects.Status(r), sync.OnceValue(func() []steps.Step { return steps.List(r.AllGates) })
	o := Owner{
		Kind:                r.Owner.Kind,
		Name:                r.Owner.Name,
		Phase:               status.Phase,
		Message:             status.Message,
		Gates:               append([]string{}, status.Gates...),
		Generation:          status.Generation,
		OutdatedGenerations: []int64{},
		Replicas:            r.Owner.Replicas,
		Outdated:            int(ptr.Deref(status.Outdated, 0)),
		Serving:             int(ptr.Deref(status.Serving, 0)),
		Floor:               status.Floor,
		Turn:                turnOf(c, r),
		Machines:            []Machine{},
	}
	if o.Outdated > 0 {
		o.Change, o.undoable = change.Of(r), undo.MayWork(r)
	}
	for _, a := range acceptance.InForce(r) {
		o.Accepted = append(o.Accepted, Acceptance{Name: a.Name, Generation: a.Generation, Reason: a.Reason, Annotation: a.Key})
	}
	if old := r.Record.Spec.OldNodes; old != nil {
		o.Baseline = BaselineOf(old, list())
	}
	if r.KeepsToWindows() {
		o.Window = closedWindow(r.Policy, now)
	}
	for _, name := range []string{v1alpha1.RollingOutCondition, v1alpha1.HeldCondition, v1alpha1.StalledCondition} {
		c := meta.FindStatusCondition(status.Conditions, name)
		if c == nil || c.Status != metav1.ConditionTrue {
			continue
		}
		if name != v1alpha1.RollingOutCondition {
			o.Reason = c.Reason
		}
		// A condition that only this command has worked out would always seem to have just begun.
		if name != v1alpha1.StalledCondition && meta.IsStatusConditionTrue(r.Record.Status.Conditions, name) {
			o.Since = &c.LastTransitionTime
		}
	}
	if r.AllGates.Selected() {
		o.Mode = modeOf(r.Policy.Enforcing())
	}
	if pause := r.Owner.Pause; pause != nil {
		o.Pause = pauseOf(c, objects, *pause)
	}
	o.AuditFinding = latestFinding(r)
	if status.Audit.WouldHaveHeld > 0 {
		o.Audit = &Audit{WouldHaveHeld: status.Audit.WouldHaveHeld, Message: status.Audit.Message}
	}

	for _, m := range r.Owner.Machines {
		machine := machineOf(r, m, list)
		machine.Labelled = model.GenerationOf(objects.Machine(m.Name)) != 0
		machine.Cordoned = machine.State != Serving && machine.State != Deleting && steps.Recall(objects.Machine(m.Name)).Cordoned
		if request, ok := r.Request(m); ok && objects.UnderHiddenGate() && request.State == v1alpha1.RequestHeld && machine.Deletion != nil && machine.Deletion.State == v1alpha1.RequestReleased {
			machine.Deletion = &Deletion{State: request.State, Reason: o.Reason, Message: o.Message}
			if o.Reason == string(gate.BeforeDelete) {
				machine.Deletion.Step = stepOf(model.VerdictOf(request.BeforeDelete), list)
			}
		}
		o.Machines = append(o.Machines, machine)
		if m.Outdated {
			o.OutdatedGenerations = append(o.OutdatedGenerations, m.Generation)
		} else if machine.State == Serving {
			o.Replaced = min(o.Replaced+1, o.Replicas)
		}
	}
	slices.SortStableFunc(o.Machines, func(a, b Machine) int { return cmp.Compare(b.Generation, a.Generation) })
	slices.Sort(o.OutdatedGenerations)
	o.OutdatedGenerations = slices.Compact(o.OutdatedGenerations)
	return o
}

func closedWindow(p policy.Policy, now time.Time) *ClosedWindow {
	switch {
	case p.BadWindows != nil:
		return &ClosedWindow{Message: p.BadWindows.Error()}
	case p.Windows.Open(now):
		return nil
	}
	closed := &ClosedWindow{Message: p.Windows.Describe(now)}
	if opens, ok := p.Windows.NextChange(now); ok {
		closed.Opens = ptr.To(metav1.NewTime(opens))
	}
	return closed
}

func machineOf(r gate.Rollout, m model.Machine, list stepList) Machine {
	machine := Machine{
		Name:            m.Name,
		Node:            m.Node,
		Created:         metav1.NewTime(m.Created),
		Version:         m.Version,
		Generation:      m.Generation,
		Group:           generation.Labels(r.Owner, m)[v1alpha1.PlacementGroupLabel],
		Outdated:        m.Outdated,
		State:           stateOf(r, m),
		Overridden:      m.Overridden,
		Remediating:     m.Remediation == model.Remediating,
		UpdatingInPlace: m.UpdatingInPlace,
	}
	gated := r.AllGates.Selected()
	if gated {
		machine.Role, machine.Abandoned = m.Role, r.Abandoned(m)
	}
	if machine.State == Deleting {
		machine.Message = m.DeletionWaitsFor
		return machine
	}
	if machine.State != Serving || gated && m.Verdict.Result != model.Passed && m.Verdict.Message != "" {
		machine.Message = gate.Obstacle(m)
	}
	if m.Healthy() && machine.Message != "" {
		machine.Step = stepOf(m.Verdict, list)
	}
	machine.Deletion = deletionOf(r, m, list)
	// A Node that isn't Ready has no Step, yet a Pod may be the cause, as a CNI's is.
	if step := m.Verdict.Step; gated && step != nil {
		machine.Pod, machine.Job = step.Pod, step.Job
	}
	if d := machine.Deletion; d != nil && d.Step != nil && (d.Step.pod != nil || d.Step.job != "") {
		machine.Pod, machine.Job = d.Step.pod, d.Step.job
	}
	return machine
}

// MachineOf is how one of an owner's Machines stands.
func MachineOf(r gate.Rollout, m model.Machine) Machine {
	return machineOf(r, m, func() []steps.Step { return steps.List(r.AllGates) })
}

func stateOf(r gate.Rollout, m model.Machine) MachineState {
	switch {
	case r.Leaving(m):
		return Deleting
	case r.Serving(m):
		return Serving
	case r.Starting(m):
		return Starting
	case !m.Healthy():
		return Unhealthy
	case m.Verdict.Result == model.Failed:
		return Failing
	case m.Verdict.Result == model.Waiting:
		return Waiting
	default:
		return Checking
	}
}

func deletionOf(r gate.Rollout, m model.Machine, list stepList) *Deletion {
	request, ok := r.Request(m)
	if !ok {
		return nil
	}
	switch d := r.Decide(m); {
	case request.State == v1alpha1.RequestWithdrawn || d.Reason == gate.RolledBack:
		return &Deletion{State: v1alpha1.RequestWithdrawn}
	case d.Allowed():
		return &Deletion{State: v1alpha1.RequestReleased}
	case d.Reason == gate.BeforeDelete:
		return &Deletion{State: v1alpha1.RequestHeld, Reason: string(d.Reason), Message: d.Why, Step: stepOf(model.VerdictOf(request.BeforeDelete), list)}
	case d.Reason == gate.WaitingForWorkloads:
		return &Deletion{State: v1alpha1.RequestHeld, Reason: string(d.Reason), Message: d.Why, Step: stepOf(r.Drains(), list)}
	default:
		return &Deletion{State: v1alpha1.RequestHeld, Reason: string(d.Reason), Message: d.Why}
	}
}

// WithResting adds the Clusters of an overview whose Machines weren't read. They get what
// a table's rows need from their records, and so the result is for a table alone.
func WithResting(r Report, resting []*inventory.Cluster) Report {
	added := Build(Input{Fleet: inventory.Fleet{Clusters: resting, Installed: true}, Now: r.Time.Time}).Clusters
	for i, c := range added {
		for j := range c.Owners {
			o := &c.Owners[j]
			o.Generation, o.Serving, o.Replaced = resting[i].Owners[j].Record.Status.Generation, o.Replicas, o.Replicas
		}
	}
	r.Clusters = slices.SortedFunc(slices.Values(slices.Concat(r.Clusters, added)), func(a, b Cluster) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return r
}
