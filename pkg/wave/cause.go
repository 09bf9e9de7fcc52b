package wave

import (
	"fmt"
	"time"

	"github.com/rollout-gate/rollout-gate/internal/wording"
)

// Reason is the kind of thing that a change waits for.
type Reason string

// Reasons that are about the Clusters of a wave: an earlier one, or for ClusterFailing and Revised also the change's own.
const (
	ClusterUnknown Reason = "ClusterUnknown"
	WaveSoaking    Reason = "WaveSoaking"
	WaveWaiting    Reason = "WaveWaiting"
	WaveRolling    Reason = "WaveRolling"
	ClusterDeleted Reason = "ClusterDeleted"
	ClusterPaused  Reason = "ClusterPaused"
	ClusterStalled Reason = "ClusterStalled"
	ClusterFailing Reason = "ClusterFailing"
	// ChangeMissing means that the wave is done, but not with this version or ID.
	ChangeMissing Reason = "ChangeMissing"
	// Revised means that the wave needed a fix or a rollback which this change, with no identity, is older than.
	Revised Reason = "Revised"
)

// Reasons that are about the change's own wave or Cluster.
const (
	HeadStart   Reason = "HeadStart"
	Approval    Reason = "Approval"
	NoRoom      Reason = "NoRoom"
	FleetPaused Reason = "Paused"
	// OwnPause means that the change's own Cluster or owner is paused, so it takes no place.
	OwnPause Reason = "OwnPause"
)

// NeedsAPerson reports whether the wait ends only when someone acts.
func (r Reason) NeedsAPerson() bool {
	switch r {
	case "", ClusterUnknown, WaveSoaking, WaveWaiting, WaveRolling, HeadStart, NoRoom:
		return false
	default:
		return true
	}
}

// Cause is what a change waits for.
type Cause struct {
	Reason Reason
	// Wave is the wave that it is about.
	Wave string
	// Cluster is the first of Count Clusters that are the cause, and Detail is what is known of that one.
	Cluster, Detail string
	Count           int
	// Change is the version or ID that is missing.
	Change string
	// Until is when time alone ends the wait, if it does.
	Until time.Time
}

var reasons = map[State]Reason{
	Unknown: ClusterUnknown, Soaking: WaveSoaking, Waiting: WaveWaiting, Rolling: WaveRolling, Recovering: WaveRolling,
	Deleting: ClusterDeleted, Paused: ClusterPaused, Stalled: ClusterStalled, Failing: ClusterFailing,
}

// phrases say what one Cluster does, and what several do.
var phrases = map[Reason][2]string{
	ClusterUnknown: {"isn't known to pass", "aren't known to pass"},
	WaveWaiting:    {"has yet to start", "have yet to start"},
	WaveRolling:    {"is rolling out", "are rolling out"},
	ClusterDeleted: {"was deleted or moved away", "were deleted or moved away"},
	ClusterPaused:  {"is paused", "are paused"},
	ClusterStalled: {"is stalled", "are stalled"},
	ClusterFailing: {"fails", "fail"},
	ChangeMissing:  {"doesn't have", "don't have"},
	NoRoom:         {"has a place", "have a place"},
}

// String says what is waited for, and names a Cluster that is the cause.
func (c Cause) String() string {
	subject := c.Cluster
	if c.Count > 1 {
		subject += fmt.Sprintf(" and %d more", c.Count-1)
	}
	text := c.about(subject)
	if c.Detail != "" {
		text += " (" + c.Detail + ")"
	}
	return wording.OneLine(text)
}

// Public is String without any Cluster's name.
func (c Cause) Public() string { return c.about(wording.Count(c.Count, "Cluster")) }

func (c Cause) about(subject string) string {
	phrase := phrases[c.Reason][min(max(c.Count, 1), 2)-1]
	switch c.Reason {
	case WaveSoaking:
		return fmt.Sprintf("wave %s soaks until %s", c.Wave, c.Until.UTC().Format("2 Jan 15:04:05 MST"))
	case ChangeMissing:
		return fmt.Sprintf("in wave %s, %s %s %s", c.Wave, subject, phrase, c.Change)
	case Revised:
		return fmt.Sprintf("wave %s got a fix or a rollback, and this change is older than that", c.Wave)
	case HeadStart:
		return "the earlier waves have a head start"
	case Approval:
		return fmt.Sprintf("wave %s needs approval", c.Wave)
	case NoRoom:
		return fmt.Sprintf("wave %s is at its maxConcurrent: %s %s", c.Wave, subject, phrase)
	case FleetPaused:
		return "the FleetGate is paused"
	case OwnPause:
		return "the rollout is paused"
	default:
		return fmt.Sprintf("in wave %s, %s %s", c.Wave, subject, phrase)
	}
}

// message is what the record of a change in the given wave says. It is the same whatever the Clusters of
// an earlier wave do, or one change there would rewrite the record of every Cluster that waits.
func (c *Change) message(own string) string {
	switch cause := c.Cause; cause.Reason {
	case "":
		return ""
	case NoRoom:
		return fmt.Sprintf("wave %s is at its maxConcurrent", cause.Wave)
	case Revised, HeadStart, Approval, FleetPaused, OwnPause:
		return cause.Public()
	default:
		if cause.Reason == ChangeMissing && cause.Change == c.Version { // A denied write quotes this.
			return wording.OneLine(fmt.Sprintf("wave %s doesn't have %s", cause.Wave, c.Version))
		}
		if cause.Wave == own {
			return fmt.Sprintf("another Cluster of wave %s fails", own)
		}
		what := c.Version + c.ID
		if c.Version != "" && c.ID != "" {
			what = c.Version + " with the change " + c.ID
		}
		return wording.OneLine(fmt.Sprintf("wave %s has yet to finish and soak %s", cause.Wave, what))
	}
}

// causeAmong is the worst state among the matching Clusters, or zero if all of those are done.
func causeAmong(wave string, clusters []*Standing, match func(*Standing) bool) Cause {
	var worst State
	var cause Cause
	for _, s := range clusters {
		switch {
		case s.State == Done || s.State < worst || !match(s):
			continue
		case s.State > worst:
			worst, cause = s.State, Cause{Reason: reasons[s.State], Wave: wave, Cluster: s.Name, Detail: s.Detail}
		}
		if cause.Count++; worst == Soaking {
			cause.Until = latest(cause.Until, s.SoakUntil)
		}
	}
	return cause
}
