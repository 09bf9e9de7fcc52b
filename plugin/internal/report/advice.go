package report

import (
	"slices"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
)

// ReasonPlaceholder marks the place in an advised command where a person must give their reason.
const ReasonPlaceholder = "…"

// adviser collects a Cluster's advice. It gives each sentence once, however many owners it fits.
type adviser struct {
	// namespace is the flag for a Cluster's commands, and global are the flags for every command.
	namespace, global []string
	advice            []Advice
}

func (a *adviser) add(message string, command ...string) {
	if len(command) > 0 {
		command = slices.Concat(command, a.namespace)
	}
	a.addGlobal(message, command...)
}

// addGlobal is for a command that takes no namespace, or has it in its argument.
func (a *adviser) addGlobal(message string, command ...string) {
	if slices.ContainsFunc(a.advice, func(have Advice) bool { return have.Message == message }) {
		return
	}
	if len(command) > 0 {
		command = slices.Concat([]string{"kubectl", "rollout-gate"}, command, a.global)
	}
	a.advice = append(a.advice, Advice{Message: message, Command: command})
}

// adviceFor puts what fixes a hold before what gets round it.
func adviceFor(s subject, c Cluster, server ServerState, flags []string) []Advice {
	a := adviser{namespace: []string{"-n", c.Namespace}, global: flags, advice: []Advice{}}
	if _, paused := s.Annotations[v1alpha1.PausedAnnotation]; paused {
		a.add("To lift the Cluster's pause:", "resume", c.Name)
	}
	for _, o := range c.Owners {
		if o.Pause != nil && !o.Pause.OnCluster && o.Pause.FleetGate == "" {
			a.add("To lift the pause of "+o.Name+":", "resume", c.Name, wording.Owner(o.Kind, o.Name))
		}
	}
	if pause := s.Fleet.Pause; pause != nil && len(s.Hidden) > 0 {
		a.add("Only whoever runs FleetGate " + pause.FleetGate + " can lift its pause.")
	} else if pause != nil {
		a.addGlobal("To lift the pause of FleetGate "+pause.FleetGate+", for all its Clusters:", "resume", v1alpha1.FleetGatePrefix+pause.FleetGate)
	}
	a.addLogs(c)
	for _, o := range c.Owners {
		for _, m := range o.Machines {
			switch step := m.AwaitedStep(); {
			case step.awaitsApproval() && step.OncePer == v1alpha1.OncePerRollout:
				a.add("To approve this rollout of "+o.Name+" for the step "+step.Name+":", "approve", c.Name, wording.Owner(o.Kind, o.Name), "--step", step.Name)
			case step.awaitsApproval():
				a.add("To approve a Machine for the step "+step.Name+":", "approve", m.Name, "--step", step.Name)
			case step.fails() && step.Acts:
				a.add("To retry the step "+step.Name+" for a Machine:", "retry", m.Name, "--step", step.Name)
			}
		}
	}
	held := slices.DeleteFunc(slices.Clone(c.Owners), func(o Owner) bool { return o.Mode != v1alpha1.ModeEnforce || o.Phase == v1alpha1.PhaseIdle })
	for _, o := range held {
		if slices.ContainsFunc(o.Machines, broken) {
			a.add("Fix the new Nodes or change the template again: the rollout then goes on by itself.")
		} else if slices.ContainsFunc(o.Machines, heldByFailingDrains) {
			a.add("Fix what keeps the evicted Pods from working: the rollout then goes on by itself.")
		}
	}
	a.addUndo(c, held)
	for _, o := range held {
		a.addAccept(c, o)
	}
	a.addForWave(s, c)
	a.addForUpgrade(c, server)
	for i, o := range c.Owners {
		a.addOverride(o, s.rollouts[i], server)
	}
	if server != ServerUp && len(c.machineNames(func(m Machine) bool { return !m.Labelled })) > 0 {
		a.add("To label the Machines now:", "label", c.Name)
	}
	return a.advice
}

// Held reports whether the Machine's deletion was asked for and would still be denied.
func (m Machine) Held() bool { return m.Deletion != nil && m.Deletion.State == v1alpha1.RequestHeld }

// AwaitedStep is the step that keeps the Machine from going or from passing, or nil.
func (m Machine) AwaitedStep() *Step {
	switch {
	case m.Held():
		return m.Deletion.Step
	case m.Outdated:
		return nil
	default:
		return m.Step
	}
}

func broken(m Machine) bool { return !m.Outdated && (m.State == Failing || m.State == Unhealthy) }

func heldByFailingDrains(m Machine) bool {
	return m.Held() && m.Deletion.Reason == string(gate.WaitingForWorkloads) && m.Deletion.Step.fails()
}

// hasTellingLogs is false for a Pod that never ran, and for an old Machine whose steps keep nothing waiting.
func hasTellingLogs(m Machine) bool {
	ran := m.Pod != nil && m.Pod.Name != "" && (m.Pod.ExitCode != nil || m.Pod.Message == "")
	return ran && (!m.Outdated || m.Held() && m.Deletion.Step.fails()) || m.Job != "" && m.AwaitedStep().fails()
}

// addLogs gives one command for each cause. Twenty pools with the same crash have the same logs.
func (a *adviser) addLogs(c Cluster) {
	var seen []Cause
	for _, o := range c.Owners {
		i := slices.IndexFunc(o.Machines, hasTellingLogs)
		switch {
		case i < 0 || slices.Contains(seen, o.Standing.Cause):
			continue
		case len(seen) == 0:
			a.add("To see the logs of what fails:", "logs", o.Machines[i].Name)
		default:
			a.add("To see the logs of what fails in "+o.Name+", which has another cause:", "logs", o.Machines[i].Name)
		}
		seen = append(seen, o.Standing.Cause)
	}
}

// addUndo names the Cluster alone if that undoes no rollout but those that fail.
func (a *adviser) addUndo(c Cluster, held []Owner) {
	failing := slices.DeleteFunc(slices.Clone(held), func(o Owner) bool {
		return !o.undoable || !slices.ContainsFunc(o.Machines, broken) && !slices.ContainsFunc(o.Machines, heldByFailingDrains)
	})
	rolling := slices.DeleteFunc(slices.Clone(c.Owners), func(o Owner) bool { return o.Outdated == 0 })
	if len(failing) > 1 && len(failing) == len(rolling) {
		a.add("To take the changes back:", "undo", c.Name)
		return
	}
	for _, o := range failing {
		a.add("To take back the change to "+o.Name+":", "undo", c.Name, wording.Owner(o.Kind, o.Name))
	}
}

// addAccept prefers a difference, which covers every new Machine. Nothing can be accepted for a generation with no number yet.
func (a *adviser) addAccept(c Cluster, o Owner) {
	failsStep := func(m Machine) bool { return broken(m) && !m.Held() && m.Step.fails() }
	failing := slices.DeleteFunc(slices.Clone(o.Machines), func(m Machine) bool { return !failsStep(m) && !heldByFailingDrains(m) })
	if i := slices.IndexFunc(failing, func(m Machine) bool { return len(m.AwaitedStep().Differences) > 0 }); i >= 0 && o.Generation != 0 {
		command := slices.Concat([]string{"accept", c.Name, wording.Owner(o.Kind, o.Name)}, texts(failing[i].AwaitedStep().Differences))
		a.add("If you intended this difference, let the old Machines of "+o.Name+" go despite it:", append(command, "--reason", ReasonPlaceholder)...)
	} else if i := slices.IndexFunc(failing, failsStep); i >= 0 {
		m := failing[i]
		a.add("To accept a Machine although the step "+m.Step.Name+" fails:", "accept", m.Name, "--step", m.Step.Name, "--reason", ReasonPlaceholder)
	}
}

// addOverride gives --replace wherever Cluster API isn't known to ask for a deletion: an override alone would move nothing there.
// A pool that rolls by itself and waits for a failing Machine gets no override. The server would rebuild the old Machine, so accept is the way on.
func (a *adviser) addOverride(o Owner, r gate.Rollout, server ServerState) {
	if o.Mode != v1alpha1.ModeEnforce {
		return
	}
	replace := func(message, machine string) {
		a.add(message, "override", machine, "--replace", "--reason", ReasonPlaceholder)
	}
	held := slices.IndexFunc(o.Machines, Machine.Held)
	next, replaceable := r.NextToReplace()
	switch {
	case server != ServerUp && replaceable:
		replace("To replace one Machine of "+o.Name+" while the server is down:", next.Name)
	case held >= 0:
		m, _ := r.Machine(o.Machines[held].Name)
		switch deletion := o.Machines[held].Deletion; {
		case deletion.Reason == string(gate.Paused), deletion.Reason == string(gate.WaitingForWave), o.WaitsForWave(), deletion.Step.awaitsApproval():
		case r.AskedByClusterAPI(m):
			a.add("To allow one Machine's deletion anyway:", "override", m.Name, "--reason", ReasonPlaceholder)
		case r.CanReplace(m) == nil:
			replace("To replace one Machine of "+o.Name+" anyway:", m.Name)
		default:
			a.add("To allow the deletion of "+m.Name+", which you must then send again:", "override", m.Name, "--reason", ReasonPlaceholder)
		}
	case r.Owner.OnDelete && replaceable && slices.ContainsFunc(o.Machines, broken):
		replace("To replace one Machine of "+o.Name+" anyway:", next.Name)
	}
}

func (a *adviser) addForUpgrade(c Cluster, server ServerState) {
	u := c.Upgrade
	if u == nil || u.State == UpgradeWritten {
		return
	}
	for _, step := range u.Steps {
		switch {
		case step.State == StepWaiting && step.needsApproval:
			a.add("To approve "+u.Version+" for the step "+step.Name+":", "approve", c.Name, "--step", step.Name, "--version", u.Version)
		case step.State == StepFailed:
			a.add("To retry the step "+step.Name+":", "retry", c.Name, "--step", step.Name, "--version", u.Version)
		}
	}
	if u.State == UpgradeReady {
		a.add("To upgrade, apply the change again, for example from Git, or run:", "upgrade", c.Name, "--to", u.Version)
	}
	a.add("To withdraw the request:", "upgrade", c.Name, "--withdraw")
	if u.Mode == v1alpha1.ModeEnforce && (u.State != UpgradeReady || server != ServerUp) {
		a.add("To let "+u.Version+" be written anyway:", "override", c.Name, "--version", u.Version, "--reason", ReasonPlaceholder)
	}
}
