// Package upgrade decides when a Cluster's Kubernetes version may change, and keeps the request that waits for that.
// It takes plain values and a time, and has no client.
package upgrade

import (
	"slices"
	"time"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/policy"
)

// Subject is a Cluster whose version can be held.
type Subject struct {
	ControlPlane model.Owner
	// Record is that of the control plane, and may be empty.
	Record v1alpha1.MachineRollout
	// Topology is true when the Cluster has the version, and not its control plane.
	Topology bool
	// Version is the one that is specified.
	Version string
	// Prepare and Override are the values of the annotations prepare-version and override-version.
	Prepare, Override string
	// Unsafe is true when an annotation has Cluster API take any version for the topology.
	Unsafe bool
	// WrittenChange is the Cluster's rollout-gate.io/change in the write that is being decided. It is nil unless that is a write to the Cluster.
	WrittenChange *string
	// Hidden is true when the caller may not read some enforcing gate. The record then tells whether the version is held, and for which steps.
	Hidden bool
}

// Plan is a Cluster's version under its gates at one moment.
type Plan struct {
	Subject
	// Gates are those that cover the version, of either mode, sorted by name. Steps and add-ons are about the whole
	// Cluster, so they count whatever a gate's targets. Windows count only if it selects the control plane.
	Gates []*v1alpha1.RolloutGate

	// windows is the policy of the gates whose windows count.
	windows policy.Policy
	now     time.Time
}

// Assess applies a namespace's gates to a Cluster's version.
func Assess(s Subject, gates []v1alpha1.RolloutGate, now time.Time) Plan {
	p := Plan{Subject: s, windows: policy.For(s.ControlPlane, gates), now: now}
	for _, gate := range Selecting(s.ControlPlane.Cluster, gates) {
		if Prepares(gate) || p.schedules(gate) || p.orders(gate) {
			p.Gates = append(p.Gates, gate)
		}
	}
	return p
}

// Selecting returns the gates that select a Cluster, whatever their targets, sorted by name.
func Selecting(cluster model.Cluster, gates []v1alpha1.RolloutGate) []*v1alpha1.RolloutGate {
	return policy.Where(gates, func(g *v1alpha1.RolloutGate) bool { return policy.SelectsCluster(g, cluster) })
}

// Prepares reports whether a gate has work to do before an upgrade.
func Prepares(gate *v1alpha1.RolloutGate) bool {
	return len(gate.Spec.BeforeUpgrade)+len(gate.Spec.Addons) > 0
}

// Enforced reports whether a gate's step can hold a version change.
func Enforced(gate *v1alpha1.RolloutGate, step v1alpha1.Step) bool {
	return policy.Enforces(gate) && step.Mode != v1alpha1.ModeAudit
}

// Mode is Enforce if a gate can hold a version change, Audit if gates only report on one, and else empty.
func (p Plan) Mode() v1alpha1.Mode {
	switch {
	case len(p.Gates) == 0 && !p.hiddenRequest() || p.ControlPlane.Deleting:
		return ""
	case p.hiddenRequest() || p.awaitsVerdict() || slices.ContainsFunc(p.Gates, func(g *v1alpha1.RolloutGate) bool { return policy.Enforces(g) && (p.schedules(g) || p.orders(g)) }):
		return v1alpha1.ModeEnforce
	default:
		return v1alpha1.ModeAudit
	}
}

func enforcesAddons(gate *v1alpha1.RolloutGate) bool {
	return policy.Enforces(gate) && len(gate.Spec.Addons) > 0
}

func (p Plan) awaitsVerdict() bool {
	return slices.ContainsFunc(p.Gates, enforcesAddons) || p.firstStep(Enforced) != "" || p.hiddenRequest() && p.RecordedCheck() != nil && len(p.RecordedCheck().Steps) > 0
}

func (p Plan) hiddenRequest() bool {
	request := p.Record.Spec.Upgrade
	return p.Hidden && request != nil && request.WrittenAt == nil
}

func (p Plan) schedules(gate *v1alpha1.RolloutGate) bool {
	return len(gate.Spec.Windows.Allow)+len(gate.Spec.Windows.Deny) > 0 && policy.Selects(gate, p.ControlPlane)
}

func (p Plan) firstStep(match func(*v1alpha1.RolloutGate, v1alpha1.Step) bool) string {
	for _, gate := range p.Gates {
		for _, step := range gate.Spec.BeforeUpgrade {
			if match(gate, step) {
				return step.Name
			}
		}
	}
	return ""
}
