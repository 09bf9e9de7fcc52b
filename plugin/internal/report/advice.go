package report

import (
	"slices"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
)

// ReasonPlaceholder stands in an advised command where a person must give their reason.
const ReasonPlaceholder = "…"

// adviser collects a Cluster's advice. It gives each sentence once, however many owners it fits.
type adviser struct {
	flags  []string
	advice []Advice
}

func (a *adviser) add(message string, command ...string) {
	if slices.ContainsFunc(a.advice, func(have Advice) bool { return have.Message == message }) {
		return
	}
	if len(command) > 0 {
		command = slices.Concat([]string{"kubectl", "rollout-gate"}, command, a.flags)
	}
	a.advice = append(a.advice, Advice{Message: message, Command: command})
}

func (a *adviser) addForStep(m Machine, step *Step) {
	switch {
	case step.awaitsApproval():
		a.add("To approve a Machine for the step "+step.Name+":", "approve", m.Name, "--step", step.Name)
	case step.needsRetry():
		a.add("To begin the step "+step.Name+" again for a Machine:", "retry", m.Name, "--step", step.Name)
	}
}

// adviceFor puts what mends a hold before what gets round it.
func adviceFor(s subject, c Cluster, server ServerState, flags []string) []Advice {
	a := adviser{flags: slices.Concat([]string{"-n", c.Namespace}, flags), advice: []Advice{}}
	if _, paused := s.Annotations[v1alpha1.PausedAnnotation]; paused {
		a.add("To lift the Cluster's pause:", "resume", c.Name)
	}
	for _, o := range c.Owners {
		if o.Pause != nil && !o.Pause.OnCluster {
			a.add("To lift the pause of "+o.Name+":", "resume", c.Name, wording.Owner(o.Kind, o.Name))
		}
	}
	for _, o := range c.Owners {
		for _, m := range o.Machines {
			a.addForStep(m, m.awaitedStep())
		}
	}
	for _, o := range c.Owners {
		if o.Mode == v1alpha1.ModeEnforce && o.Phase != v1alpha1.PhaseIdle && slices.ContainsFunc(o.Machines, broken) {
			a.add("Mend the new Nodes, change the template again or roll it back: the rollout then goes on by itself.")
		}
	}
	a.addForUpgrade(c, server)
	// Only a Machine whose deletion was asked for goes when it is overridden.
	for _, o := range c.Owners {
		if i := slices.IndexFunc(o.Machines, Machine.Held); i >= 0 && o.Machines[i].Deletion.Reason != string(gate.Paused) && !o.Machines[i].Deletion.Step.awaitsApproval() {
			a.add("To let one Machine go anyway:", "override", o.Machines[i].Name, "--reason", ReasonPlaceholder)
		}
	}
	// A server that is down records no request, so which Machine Cluster API wants gone isn't known.
	if server != ServerUp && slices.ContainsFunc(c.Owners, func(o Owner) bool { return o.Mode == v1alpha1.ModeEnforce }) {
		a.add("To let a Machine go without the server:", "override", "MACHINE", "--reason", ReasonPlaceholder)
	}
	if server != ServerUp && len(c.machineNames(func(m Machine) bool { return !m.Labelled })) > 0 {
		a.add("To label the Machines now:", "label", c.Name)
	}
	return a.advice
}

// Held reports whether the Machine's deletion was asked for and would still be denied.
func (m Machine) Held() bool { return m.Deletion != nil && m.Deletion.State == v1alpha1.RequestHeld }

// awaitedStep is the step that keeps the Machine from going or from passing, or nil.
func (m Machine) awaitedStep() *Step {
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
