// Package report is what "status" knows, before it is drawn. Its JSON form is a public contract:
// fields and the values of enums may be added, and none is ever renamed or removed.
package report

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/plugin/internal/change"
)

// Report is how some Clusters stand. It has the same shape for one Cluster as for a fleet.
type Report struct {
	metav1.TypeMeta `json:",inline"`
	// Time is when it was made.
	Time     metav1.Time `json:"time"`
	Server   Server      `json:"server"`
	Clusters []Cluster   `json:"clusters"`
}

// Server is what can be told of rollout-gate's server.
type Server struct {
	State ServerState `json:"state"`
	// Message gives the evidence, unless the state is Up.
	Message string `json:"message,omitempty"`
}

// ServerState sums up Server.
type ServerState string

const (
	// ServerUp means that it is installed and nothing suggests that it isn't running.
	ServerUp ServerState = "Up"
	// ServerNotInstalled means that the management cluster doesn't serve our kinds, or an uninstall has left only those.
	ServerNotInstalled ServerState = "NotInstalled"
	// ServerDown means that its Deployment has no available Pod.
	ServerDown ServerState = "Down"
	// ServerBehind means that it has left undone what a running server does at once.
	ServerBehind ServerState = "Behind"
)

// Cluster is how one Cluster stands.
type Cluster struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Gates are those that select any of its owners, or cover its version under another provider's control plane.
	// For a Cluster with no owners, they are those that select the Cluster.
	Gates []Gate `json:"gates"`
	// Wave is nil unless it is in a wave of a FleetGate.
	Wave *Order `json:"wave,omitempty"`
	// Upgrade is nil unless a Kubernetes version was requested.
	Upgrade *Upgrade `json:"upgrade,omitempty"`
	// Owners has the control plane first, then the workers by name.
	Owners  []Owner  `json:"owners"`
	Notices []Notice `json:"notices"`
	Advice  []Advice `json:"advice"`
}

// Gate is a RolloutGate, or as fleetgate/NAME the gate of a FleetGate.
type Gate struct {
	Name string        `json:"name"`
	Mode v1alpha1.Mode `json:"mode"`
	// Hidden is true for a FleetGate that the user may not read. Mode is then what its traces suggest.
	Hidden bool `json:"hidden,omitempty"`
}

// Owner is how the rollout of one owner stands.
type Owner struct {
	Kind v1alpha1.OwnerKind `json:"kind"`
	Name string             `json:"name"`

	Phase v1alpha1.Phase `json:"phase"`
	// State is that of Standing, which adds the cause for a fleet's table.
	State    State    `json:"state"`
	Standing Standing `json:"-"`
	// Reason is that of the MachineRollout's Stalled or else its Held condition, while that is true.
	Reason string `json:"reason,omitempty"`
	// Message is what the rollout waits for.
	Message string `json:"message,omitempty"`
	// Since is when the hold began, or else the rollout, if the server has recorded that.
	Since *metav1.Time `json:"since,omitempty"`

	Gates []string `json:"gates"`
	// Mode is Enforce if any of Gates enforces. It is empty with no gate.
	Mode v1alpha1.Mode `json:"mode,omitempty"`

	// Generation is the newest with a Machine that is up to date, or zero.
	Generation          int64   `json:"generation"`
	OutdatedGenerations []int64 `json:"outdatedGenerations"`
	Replicas            int     `json:"replicas"`
	// Replaced counts the Machines that are up to date and serving, up to Replicas.
	Replaced int `json:"replaced"`
	Outdated int `json:"outdated"`
	Serving  int `json:"serving"`
	// Floor is nil with no gate.
	Floor *int32 `json:"floor,omitempty"`

	// Change is nil while no Machine is outdated.
	Change *change.Change `json:"change,omitempty"`

	Pause *Pause `json:"pause,omitempty"`
	// Turn is nil unless its rollouts take their turn in a wave.
	Turn *Turn `json:"turn,omitempty"`
	// Window is nil while the windows are open, or there are none.
	Window *ClosedWindow `json:"closedWindow,omitempty"`
	// Audit is nil while auditing gates and steps would have held nothing.
	Audit *Audit `json:"audit,omitempty"`
	// AuditFinding is about the running rollout, or at rest the last one. It is nil if that wasn't audited.
	AuditFinding *AuditFinding `json:"auditFinding,omitempty"`
	// Baseline is nil outside a rollout, and if no step compares with the old Nodes.
	Baseline *Baseline `json:"likeOldNodes,omitempty"`
	// Accepted is what people have accepted, as far as it counts now.
	Accepted []Acceptance `json:"accepted,omitempty"`

	// Machines are by generation, newest first, then by age.
	Machines []Machine `json:"machines"`

	// undoable is true unless undo is already known to refuse it.
	undoable bool
}

// Pause is rollout-gate's pause.
type Pause struct {
	Reason string `json:"reason"`
	// OnCluster is true when the Cluster is paused, and not the owner itself.
	OnCluster bool `json:"onCluster"`
	// FleetGate names the FleetGate that is paused, if the pause is there.
	FleetGate string `json:"fleetGate,omitempty"`
	// Since is when the pause was last written. It is nil if the object's managedFields don't tell.
	Since *metav1.Time `json:"since,omitempty"`
}

// ClosedWindow is the time outside an owner's windows.
type ClosedWindow struct {
	// Opens is nil if no window ever does.
	Opens   *metav1.Time `json:"opens,omitempty"`
	Message string       `json:"message"`
}

// Audit is what would have been held if every gate and step enforced.
type Audit struct {
	// WouldHaveHeld counts such deletions in the running or last rollout.
	WouldHaveHeld int32 `json:"wouldHaveHeld"`
	// Message is the last of those denials.
	Message string `json:"message"`
}

// Baseline is what new Nodes must have because most of the old ones have it.
type Baseline struct {
	DaemonSets []string `json:"daemonSets"`
	StaticPods []string `json:"staticPods"`
	CSIDrivers []string `json:"csiDrivers"`
	Resources  []string `json:"resources"`
	DRADrivers []string `json:"draDrivers"`
	// Conditions are type=status.
	Conditions []string `json:"conditions"`
	// Taints are those that a new Node may have, as key:effect.
	Taints []string `json:"taints"`
}

// Acceptance is an owner's annotation that accepts something.
type Acceptance struct {
	// Name is a difference, or machine/MACHINE/STEP.
	Name       string `json:"name"`
	Generation int64  `json:"generation"`
	Reason     string `json:"reason"`
	// Annotation is the key to remove in order to take it back.
	Annotation string `json:"annotation"`
}

// Machine is how one Machine stands.
type Machine struct {
	Name    string      `json:"name"`
	Node    string      `json:"node,omitempty"`
	Created metav1.Time `json:"created"`
	Version string      `json:"version,omitempty"`
	// Generation and Group are what its labels say, or if it isn't Labelled, what they will.
	Generation int64  `json:"generation"`
	Group      string `json:"placementGroup"`
	Labelled   bool   `json:"labelled"`
	// Role is empty with no gate.
	Role     v1alpha1.Role `json:"role,omitempty"`
	Outdated bool          `json:"outdated"`

	State MachineState `json:"state"`
	// Message says why it isn't healthy, or else which step doesn't pass and why.
	Message string `json:"message,omitempty"`
	// Step is the afterCreate step that doesn't pass. A Machine may serve all the same: an
	// incumbent needn't pass the steps, and no Machine needs to pass a step that audits.
	Step *Step `json:"step,omitempty"`

	// Pod and Job are what is behind the step that keeps it from going, or else from passing. Job is namespace/name.
	Pod *v1alpha1.PodDetail `json:"pod,omitempty"`
	Job string              `json:"job,omitempty"`

	// Deletion is set when its deletion was asked for and denied.
	Deletion *Deletion `json:"deletion,omitempty"`

	// Cordoned is true while its Node has the server's own cordon.
	Cordoned        bool `json:"cordoned,omitempty"`
	Abandoned       bool `json:"abandoned,omitempty"`
	Overridden      bool `json:"overridden,omitempty"`
	Remediating     bool `json:"remediating,omitempty"`
	UpdatingInPlace bool `json:"updatingInPlace,omitempty"`
}

// MachineState says whether a Machine counts towards the floor, or why not.
type MachineState string

const (
	// Serving counts towards the floor. No other state does.
	Serving MachineState = "Serving"
	// Starting has no Node yet, or has a new Node that may still become Ready within the startupTimeout.
	Starting MachineState = "Starting"
	// Unhealthy has a Node that is gone, isn't Ready, or is being removed by the autoscaler.
	Unhealthy MachineState = "Unhealthy"
	// Checking is a healthy replacement whose steps haven't run, or can't be checked.
	Checking MachineState = "Checking"
	// Waiting is a healthy replacement for which a step waits, as for a soak, an approval or a daemon that is starting.
	Waiting MachineState = "Waiting"
	// Failing is a healthy replacement for which a step fails.
	Failing MachineState = "Failing"
	// Deleting is being deleted, or its deletion was just admitted.
	Deleting MachineState = "Deleting"
)

// Deletion is what became of a denied deletion.
type Deletion struct {
	State v1alpha1.RequestState `json:"state"`
	// Reason and Message are those of the denial, while it is held.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// Step is what the deletion waits for: a beforeDelete step, or default-workloads for the Pods of earlier drains.
	Step *Step `json:"step,omitempty"`
}

// Step is a step that doesn't pass.
type Step struct {
	// Name is what approve, retry and accept take.
	Name string `json:"name"`
	// Kind is the field of the gate that says what it does, such as daemonSets. It is empty if no gate has the step any more.
	Kind string `json:"kind"`
	// Acts is false for a step that only looks, and so needs no retry.
	Acts   bool       `json:"acts"`
	Result StepResult `json:"result"`
	// Until is when the step will pass, if it waits only for time.
	Until *metav1.Time `json:"until,omitempty"`
	// OncePer is Rollout for a step that one Machine does for the whole rollout. Canary is that Machine, if it is another.
	OncePer v1alpha1.OncePer `json:"oncePer,omitempty"`
	Canary  string           `json:"canary,omitempty"`
	// Differences are the first of those from the baseline that keep it from passing, as accept takes them.
	Differences []v1alpha1.Difference `json:"differences,omitempty"`

	// Verdict is the message as the server wrote it. Brief is the same for a screen, which has
	// its own place for a command and its own way to show a time.
	Verdict string `json:"-"`
	Brief   string `json:"-"`

	// failsAudit is true for an Audited step that fails, and doesn't only wait.
	failsAudit    bool
	needsApproval bool
	pod           *v1alpha1.PodDetail
	job           string
}

// StepResult says in which way a Step doesn't pass.
type StepResult string

const (
	// Fails means that something is wrong.
	Fails StepResult = "Fails"
	// Waits means that nothing is known to be wrong.
	Waits StepResult = "Waits"
	// Unknown means that the step can't be checked.
	Unknown StepResult = "Unknown"
	// Audited means that the step only audits, and so nothing is held.
	Audited StepResult = "Audited"
)

// Notice is something to know about a Cluster that its owners' numbers don't show.
type Notice struct {
	Reason  NoticeReason `json:"reason"`
	Message string       `json:"message"`
}

// IsFault reports whether the Notice is about a gate that can't work until a person fixes it.
func (n Notice) IsFault() bool { return n.Reason == InvalidGate || n.Reason == URLNotAllowed }

// NoticeReason tells Notices apart for scripts.
type NoticeReason string

// The reasons of Notices.
const (
	NoGate               NoticeReason = "NoGate"
	InvalidGate          NoticeReason = "InvalidGate"
	Auditing             NoticeReason = "Auditing"
	Unlabelled           NoticeReason = "Unlabelled"
	GenerationsUncertain NoticeReason = "GenerationsUncertain"
	LeftAlone            NoticeReason = "LeftAlone"
	VersionUpgrade       NoticeReason = "VersionUpgrade"
	InPlaceUpdate        NoticeReason = "InPlaceUpdate"
	ClusterAPIPaused     NoticeReason = "ClusterAPIPaused"
	ClusterDeleting      NoticeReason = "ClusterDeleting"
	AddonFailed          NoticeReason = "AddonFailed"
	BadPrepareVersion    NoticeReason = "BadPrepareVersion"
	VersionOverridden    NoticeReason = "VersionOverridden"
	VersionUnguarded     NoticeReason = "VersionUnguarded"
	BadAcceptance        NoticeReason = "BadAcceptance"
	BadApproval          NoticeReason = "BadApproval"
	URLNotAllowed        NoticeReason = "URLNotAllowed"
	ClusterAPIWaits      NoticeReason = "ClusterAPIWaits"
	NoWave               NoticeReason = "NoWave"
	CountsOnly           NoticeReason = "CountsOnly"
	HiddenSteps          NoticeReason = "HiddenSteps"
)

// Advice is something that a person can do.
type Advice struct {
	Message string `json:"message"`
	// Command is the words of a command line that does it, if one does.
	Command []string `json:"command,omitempty"`
}
