package model

// Traits say how an owner's controller behaves. The decisions ask about these, and never about an owner's kind.
type Traits struct {
	// ControlPlane is true when its Machines are the Cluster's control plane, and false for a pool.
	ControlPlane bool
	// HonoursReadinessGates is true when it counts a Machine as unavailable while our readiness gate doesn't pass.
	HonoursReadinessGates bool
	// HasSets is true when MachineSets make its Machines and delete their surplus.
	HasSets bool
	// SetPerTemplate is true when each template has a MachineSet of its own, which tells the generations apart.
	SetPerTemplate bool
	// JudgesMachines is true when only each Machine's UpToDate condition tells whether it is outdated.
	JudgesMachines bool
	// KeepsQuorum is true when it adds and removes one Machine at a time, and only while the others are healthy.
	KeepsQuorum bool
}

// The traits of the owners that can be gated.
var (
	KubeadmTraits    = Traits{ControlPlane: true, JudgesMachines: true, KeepsQuorum: true}
	DeploymentTraits = Traits{HonoursReadinessGates: true, HasSets: true, SetPerTemplate: true}
	SetTraits        = Traits{HonoursReadinessGates: true, HasSets: true}
)

// RollsOut reports whether the owner replaces its Machines after a change. A standalone MachineSet doesn't.
func (t Traits) RollsOut() bool { return t.SetPerTemplate || t.JudgesMachines }
