package addons

import "github.com/rollout-gate/rollout-gate/internal/names"

// These names were released, so they stay for other programs.

// Canonical spells a version with a leading v.
//
// Deprecated: Use upgrade.ParseVersion, which checks it too.
func Canonical(version string) string { return names.Version(version) }

// Record lists the objects that were applied to a workload cluster.
//
// Deprecated: Use Roster. A record is an owner's MachineRollout.
type Record = Roster
