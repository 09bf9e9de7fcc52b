package v1alpha1

// SettledCondition on a RolloutGate or a FleetGate sums up the rollouts of the owners that it selects, and a FleetGate's waves.
// Argo CD and Flux read it. It isn't called Stalled or Reconciling, which Flux would act on without being asked to.
const SettledCondition = "Settled"

// UninstalledReason goes with Unknown, on a gate's ReadyCondition and SettledCondition, once rollout-gate is uninstalled.
// It stays true when the gate is edited, so these conditions have no observedGeneration.
const UninstalledReason = "Uninstalled"

// Reasons of SettledCondition. Of those that go with False, it has the last that applies. A shard gives a FleetGate
// Unknown with ShardedReason.
const (
	// SettledAtRestReason goes with True: nothing rolls out, and no upgrade is being prepared.
	SettledAtRestReason = "AtRest"
	// SettledAuditingReason goes with True: the gate audits, so it makes no sync wait either.
	SettledAuditingReason = "Auditing"

	// SettledProgressingReason means that a rollout goes on, and waits for no gate.
	SettledProgressingReason = "Progressing"
	// SettledWaitingReason means that a rollout or an upgrade is held, and nothing is known to fail.
	SettledWaitingReason = "Waiting"
	// SettledPausedReason means that a rollout or the FleetGate is paused.
	SettledPausedReason = "Paused"
	// SettledNeedsActionReason means that a wave goes on only when a person acts, as by approving it.
	SettledNeedsActionReason = "NeedsAction"
	// SettledStalledReason means that a rollout is past its progressDeadline, or that its floor is out of reach.
	SettledStalledReason = "Stalled"
	// SettledFailingReason means that an enforced step fails.
	SettledFailingReason = "Failing"
)
