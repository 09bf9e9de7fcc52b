package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
	"github.com/rollout-gate/rollout-gate/pkg/upgrade"
)

// Upgrade is a Kubernetes version that was requested.
type Upgrade struct {
	Version string       `json:"version"`
	From    string       `json:"from"`
	State   UpgradeState `json:"state"`
	// Message is what it waits for.
	Message string        `json:"message,omitempty"`
	Mode    v1alpha1.Mode `json:"mode"`
	Since   metav1.Time   `json:"since"`
	// RequestedBy is the user whose write made the request. It is empty if prepare-version did.
	RequestedBy string `json:"requestedBy,omitempty"`
	// Sent is true once a write has asked for it.
	Sent bool `json:"sent"`
	// Lapses is when it ends unless a write asks again. It is nil while prepare-version asks.
	Lapses *metav1.Time `json:"lapses,omitempty"`
	// Window is nil while the windows are open, or there are none.
	Window *ClosedWindow `json:"closedWindow,omitempty"`
	Steps  []UpgradeStep `json:"steps"`
}

// UpgradeState is how far a request has come.
type UpgradeState string

const (
	// UpgradePreparing waits for its add-ons or a step.
	UpgradePreparing UpgradeState = "Preparing"
	// UpgradeOutsideWindow waits only for a window.
	UpgradeOutsideWindow UpgradeState = "OutsideWindow"
	// UpgradeReady is accepted when it is sent.
	UpgradeReady UpgradeState = "Ready"
	// UpgradeWritten was accepted, and steps that audit still run.
	UpgradeWritten UpgradeState = "Written"
)

// UpgradeStep is how one beforeUpgrade step stands.
type UpgradeStep struct {
	// Name is what approve and retry take.
	Name string `json:"name"`
	Kind string `json:"kind"`
	// Mode is Audit for a step that holds nothing.
	Mode    v1alpha1.Mode `json:"mode"`
	State   StepState     `json:"state"`
	Message string        `json:"message,omitempty"`
}

// StepState is what a step found.
type StepState string

const (
	// StepPending hasn't been reached.
	StepPending StepState = "Pending"
	// StepChecking has yet to tell, or can't be checked.
	StepChecking StepState = "Checking"
	// StepWaiting is a soak, an approval or a running Job.
	StepWaiting StepState = "Waiting"
	// StepFailing doesn't hold, and is tried again by itself.
	StepFailing StepState = "Failing"
	// StepFailed is a Job that has failed, and waits for a retry.
	StepFailed StepState = "Failed"
	// StepPassed holds.
	StepPassed StepState = "Passed"
)

// The reasons of Notices about upgrades.
const (
	AddonFailed       NoticeReason = "AddonFailed"
	BadPrepareVersion NoticeReason = "BadPrepareVersion"
	VersionOverridden NoticeReason = "VersionOverridden"
	VersionUnguarded  NoticeReason = "VersionUnguarded"
)

// upgradeOf shows the request that a running server would have now.
func upgradeOf(s subject, now time.Time) *Upgrade {
	v, ok := s.Versioned()
	if !ok {
		return nil
	}
	plan := v.Plan(now)
	request, _ := plan.Advance()
	if plan.Record.Spec.Upgrade = request; request == nil || plan.Mode() == "" {
		return nil
	}
	u := &Upgrade{
		Version: request.Version, From: request.From, State: UpgradeReady, Mode: plan.Mode(),
		Since: request.RequestedAt, RequestedBy: request.RequestedBy, Sent: request.SentAt != nil, Steps: upgradeSteps(plan),
	}
	if request.WrittenAt != nil {
		u.State = UpgradeWritten
		return u
	}
	if at, ok := plan.EndsAt(); ok {
		u.Lapses = &metav1.Time{Time: at}
	}
	u.Window = closedWindow(plan.Windows(), now)
	switch d := plan.Decide(request.Version); d.Reason {
	case upgrade.WaitingForSteps, upgrade.Impossible:
		u.State, u.Message = UpgradePreparing, d.Why
	case upgrade.OutsideWindow:
		u.State, u.Message = UpgradeOutsideWindow, d.Why
	default:
	}
	return u
}

func upgradeSteps(plan upgrade.Plan) []UpgradeStep {
	var found []v1alpha1.StepStatus
	if check := plan.RecordedCheck(); check != nil {
		found = check.Steps
	}
	request, memory, all := plan.Record.Spec.Upgrade, steps.Recall(&plan.Record), []UpgradeStep{}
	for _, s := range steps.ListUpgrade(plan.Gates, request) {
		enforced := upgrade.Enforced(s.Gate, s.Spec)
		if enforced && request.WrittenAt != nil {
			continue
		}
		step := UpgradeStep{Name: s.Name, Kind: s.Kind, Mode: modeOf(enforced), State: StepPending}
		if i := slices.IndexFunc(found, func(f v1alpha1.StepStatus) bool { return f.Name == s.Name }); i >= 0 {
			step.State, step.Message = stepState(s, found[i].Status, memory), found[i].Message
		}
		all = append(all, step)
	}
	return all
}

func stepState(s steps.Step, status metav1.ConditionStatus, memory *steps.Memory) StepState {
	switch {
	case status == metav1.ConditionTrue:
		return StepPassed
	case status != metav1.ConditionFalse:
		return StepChecking
	case memory.FailedForGood(s):
		return StepFailed
	case (&Step{Kind: s.Kind, failed: true}).waits():
		return StepWaiting
	default:
		return StepFailing
	}
}

func upgradeNotices(s subject, now time.Time) []Notice {
	v, ok := s.Versioned()
	if !ok {
		gates := upgrade.Selecting(model.Cluster{Namespace: s.Namespace, Name: s.Name, Labels: s.Labels}, s.Gates)
		if !slices.ContainsFunc(gates, upgrade.Prepares) {
			return nil
		}
		return []Notice{{VersionUnguarded, "It has no KubeadmControlPlane, so a change of its version isn't held, and no beforeUpgrade step runs."}}
	}

	var notices []Notice
	plan := v.Plan(now)
	if status := plan.Record.Status.Upgrade; status != nil {
		for _, p := range status.AddonProblems {
			notices = append(notices, Notice{AddonFailed, fmt.Sprintf("The add-ons of %s aren't all applied: %s.", p.Version, p.Message)})
		}
	}
	if _, err := plan.Prepared(); err != nil {
		notices = append(notices, Notice{BadPrepareVersion, fmt.Sprintf("The annotation %s requests nothing: %v.", v1alpha1.PrepareVersionAnnotation, err)})
	}
	if to, reason, _ := strings.Cut(plan.Override, ": "); upgrade.Ahead(to, plan.Version) && plan.Overridden(to) {
		notices = append(notices, Notice{VersionOverridden, fmt.Sprintf("No gate holds a change to %s, which is overridden (%s).", to, reason)})
	}
	return notices
}

func (a *adviser) addForUpgrade(c Cluster, server ServerState) {
	u := c.Upgrade
	if u == nil || u.State == UpgradeWritten {
		return
	}
	for _, step := range u.Steps {
		switch {
		case step.State == StepWaiting && step.Kind == "approval":
			a.add("To approve "+u.Version+" for the step "+step.Name+":", "approve", c.Name, "--step", step.Name, "--version", u.Version)
		case step.State == StepFailed:
			a.add("To begin the step "+step.Name+" again:", "retry", c.Name, "--step", step.Name, "--version", u.Version)
		}
	}
	if u.State == UpgradeReady {
		a.add("To upgrade, send the change again from where you keep it, or:", "upgrade", c.Name, "--to", u.Version)
	}
	a.add("To withdraw the request:", "upgrade", c.Name, "--withdraw")
	if u.Mode == v1alpha1.ModeEnforce && (u.State != UpgradeReady || server != ServerUp) {
		a.add("To let "+u.Version+" be written anyway:", "override", c.Name, "--version", u.Version, "--reason", ReasonPlaceholder)
	}
}

// undoneUpgrade is undoneFor for a Cluster's version.
func undoneUpgrade(s subject, now, before time.Time) string {
	v, ok := s.Versioned()
	if !ok {
		return ""
	}
	plan := v.Plan(now)
	request, _ := plan.Advance()
	if plan.Record.Spec.Upgrade = request; request == nil || plan.Mode() == "" || plan.RecordedCheck() != nil {
		return ""
	}
	times := []time.Time{lastWrite(v), lastWrite(&plan.Record)}
	for _, gate := range plan.Gates {
		times = append(times, lastWrite(gate))
	}
	if !slices.MaxFunc(times, time.Time.Compare).Before(before) {
		return ""
	}
	return "it hasn't taken up the request for " + request.Version
}
