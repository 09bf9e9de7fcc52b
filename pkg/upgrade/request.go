package upgrade

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

const (
	// lapse is how long a request lasts after its version was last sent. When a change is reverted in Git, nothing tells us.
	lapse = 24 * time.Hour
	// Renewal is how often a repeated write is noted.
	Renewal = time.Hour
	// auditTime is how long the steps that audit may go on once the version is written.
	auditTime = time.Hour
)

// Ending is why a request is over.
type Ending string

// The ways in which a request ends.
const (
	// Written means that its version is now the specified one.
	Written Ending = "Written"
	// Withdrawn means that prepare-version or the gates are gone, or that another version was written.
	Withdrawn Ending = "Withdrawn"
	// Lapsed means that no write has repeated it for a day.
	Lapsed Ending = "Lapsed"
)

// Note returns the request to store after a write of a version was decided. A repeated write changes the
// request only once per Renewal, or when it needs an old pass to be confirmed.
func (p Plan) Note(to, user string, d Decision) *v1alpha1.UpgradeRequest {
	waiting := p.Waiting(to)
	switch {
	case d.Reason == Exempt || d.Reason == Impossible:
		return p.Record.Spec.Upgrade
	case d.Reason == Accepted && (waiting != nil || !p.audits()):
		return p.Record.Spec.Upgrade
	}
	request := waiting.DeepCopy()
	if waiting == nil {
		request = p.newRequest(to)
		request.RequestedBy = fmt.Sprintf("%.256s", user)
	}
	if sent := request.SentAt; sent == nil || p.now.Sub(sent.Time) >= Renewal || d.Reason == Rechecking && !p.Check(to).CheckedAt.Before(sent) {
		request.SentAt = p.stamp()
	}
	if p.renames(request) {
		p.rename(request)
	}
	if d.Reason == AskingForPlace {
		p.askForPlace(request)
	}
	return request
}

// Waiting returns the recorded request if it is for this version and still waits to be written, or else nil.
func (p Plan) Waiting(to string) *v1alpha1.UpgradeRequest {
	request := p.Record.Spec.Upgrade
	if request == nil || request.Version != to || request.From != p.Version || request.WrittenAt != nil {
		return nil
	}
	return request
}

// Advance returns the present request, which may be nil, and why the recorded one is over, if it is.
// A request from a write comes first. The one from prepare-version is made when that is over.
func (p Plan) Advance() (*v1alpha1.UpgradeRequest, Ending) {
	request := p.Record.Spec.Upgrade.DeepCopy()
	if p.Mode() == "" && p.ControlPlane.CAPIPaused {
		return request, "" // In a move, the gate may arrive after the record.
	}
	prepared, _ := p.Prepared()
	var ending Ending
	if request != nil {
		ending = p.ending(request, prepared)
	}
	switch {
	case ending != "":
		request = nil
	case request != nil && request.Version == p.Version && request.WrittenAt == nil:
		request.WrittenAt = p.stamp()
	}
	if request == nil && prepared != "" && p.Mode() != "" {
		request = p.newRequest(prepared)
	}
	return request, ending
}

func (p Plan) ending(request *v1alpha1.UpgradeRequest, prepared string) Ending {
	switch {
	case request.Version == p.Version:
		check := p.checkOf(request)
		passed := check != nil && check.Verdict.Reason == v1alpha1.PassedReason
		late := request.WrittenAt != nil && p.now.Sub(request.WrittenAt.Time) >= auditTime
		if !p.audits() || passed || late || prepared != "" || p.Overridden(request.Version) {
			return Written
		}
		return ""
	case p.Mode() == "" || request.From != p.Version || request.WrittenAt != nil:
		return Withdrawn
	case request.Version == prepared:
		return ""
	case request.SentAt == nil:
		return Withdrawn
	case p.now.Sub(request.SentAt.Time) >= lapse:
		return Lapsed
	default:
		return ""
	}
}

// EndsAt returns when time alone ends the recorded request, and false if it doesn't.
func (p Plan) EndsAt() (time.Time, bool) {
	prepared, _ := p.Prepared()
	switch request := p.Record.Spec.Upgrade; {
	case request == nil:
	case request.WrittenAt != nil:
		return request.WrittenAt.Add(auditTime), true
	case request.SentAt != nil && request.Version != prepared:
		return request.SentAt.Add(lapse), true
	}
	return time.Time{}, false
}

// audits reports whether some step runs that no write waits for.
func (p Plan) audits() bool {
	return slices.ContainsFunc(p.Gates, func(g *v1alpha1.RolloutGate) bool {
		return slices.ContainsFunc(g.Spec.BeforeUpgrade, func(s v1alpha1.Step) bool { return !Enforced(g, s) })
	})
}

func (p Plan) newRequest(to string) *v1alpha1.UpgradeRequest {
	return &v1alpha1.UpgradeRequest{Version: to, From: p.Version, RequestedAt: *p.stamp()}
}

// stamp is now, as the API server stores it.
func (p Plan) stamp() *metav1.Time { return &metav1.Time{Time: p.now.Truncate(time.Second)} }
