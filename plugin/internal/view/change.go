package view

import (
	"fmt"
	"slices"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/plugin/internal/change"
	"github.com/rollout-gate/rollout-gate/plugin/internal/report"
)

// mostFields is how many changed fields of one object a screen shows, unless it is wide.
const mostFields = 6

// changeDetails names what a rollout changes. Each template is followed by its fields.
func (p *page) changeDetails(c *change.Change) []detail {
	if c == nil {
		return nil
	}
	var lines []detail
	name := func(label, from, to string) {
		if text, changed := fromTo(from, to); changed {
			lines = append(lines, detail{label, text})
		}
	}
	fields := func(label string, in change.Place) {
		found := slices.DeleteFunc(slices.Clone(c.Fields), func(f change.Field) bool { return f.In != in })
		for i, f := range found {
			if i == mostFields-1 && len(found) > mostFields && !p.Wide {
				lines = append(lines, detail{label, fmt.Sprintf("%d more fields, which -o wide shows", len(found)-i)})
				break
			}
			lines = append(lines, detail{label, f.String()})
		}
	}
	name("Version", c.PreviousVersion, c.Version)
	fields("Changed", change.InOwner)
	name("Infrastructure template", c.PreviousTemplates.Infrastructure, c.Templates.Infrastructure)
	fields("  Changed", change.InInfrastructure)
	name("Bootstrap template", c.PreviousTemplates.Bootstrap, c.Templates.Bootstrap)
	fields("  Changed", change.InBootstrap)
	if c.NotCompared != "" {
		lines = append(lines, detail{"Not compared", c.NotCompared})
	}
	return lines
}

// fromTo is false unless both names are known, and differ.
func fromTo(from, to string) (string, bool) {
	return from + " → " + to, from != "" && to != "" && from != to
}

// podDetails has a line for each way in which Pods fail. An old Machine's Pod counts only if a deletion waits for it.
func podDetails(machines []report.Machine) []detail {
	var pods []v1alpha1.PodDetail
	for _, m := range machines {
		if m.Pod != nil && (!m.Outdated || m.Held() && m.Deletion.Step != nil) {
			pods = append(pods, *m.Pod)
		}
	}
	var lines []detail
	for i, alike := range groupBy(pods, PodTrouble) {
		if i == mostAlike {
			break
		}
		text := alike[0].Name
		if others := len(groupBy(alike, func(pod v1alpha1.PodDetail) string { return pod.Name })) - 1; others > 0 {
			text += fmt.Sprintf(" and %d more", others)
		}
		if text != "" && PodTrouble(alike[0]) != "" {
			text += ": "
		}
		lines = append(lines, detail{"Pod", text + PodTrouble(alike[0])})
	}
	return lines
}

// PodTrouble says what is known of why a Pod doesn't work, which may be nothing.
func PodTrouble(pod v1alpha1.PodDetail) string {
	switch {
	case pod.ExitCode != nil && pod.Message != "":
		return fmt.Sprintf("container %s exited with %d (%s)", pod.Container, *pod.ExitCode, pod.Message)
	case pod.ExitCode != nil:
		return fmt.Sprintf("container %s exited with %d", pod.Container, *pod.ExitCode)
	case pod.Container != "" && pod.Message != "":
		return fmt.Sprintf("container %s can't start: %s", pod.Container, pod.Message)
	case pod.Container != "":
		return fmt.Sprintf("container %s keeps crashing", pod.Container)
	default:
		return pod.Message
	}
}

// Fields lists changed fields below a line of a command's result.
func Fields(fields []change.Field, options Options) string {
	p := &page{Options: options}
	for _, f := range fields {
		p.paragraph(plain("  "), plain(f.String()))
	}
	return p.out.String()
}
