package steps

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"
)

// begun reports whether the start of an action is written down, and has it written if not.
// Nothing may leave the server before then, or a restart would do it again under another name.
func (r *run) begun() bool {
	if r.progress.Started.IsZero() {
		r.progress.Started = r.now
	}
	return !r.progress.Started.Equal(r.now)
}

// starting is the result of an action that hasn't begun.
func starting() result { return unknown("starting").after(time.Second) }

// attemptID names one attempt at an action for one Machine or upgrade. It has no UID in it, since a move changes those.
func (r *run) attemptID() string {
	name := r.Cluster.Name
	if r.Machine != nil {
		name = r.Machine.Name
	}
	sum := sha256.Sum256(fmt.Appendln(nil, r.Cluster.Namespace, name, r.step.key(), r.progress.Attempt, r.progress.Started.UnixNano()))
	return hex.EncodeToString(sum[:16])
}
