package view

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/plugin/internal/report"
	"github.com/rollout-gate/rollout-gate/plugin/internal/terminal"
)

// Screen draws one Cluster: how far along it is, what it waits for, and what a person can do.
func Screen(r report.Report, c report.Cluster, options Options) string {
	p := &page{Options: options}
	title := []span{{fmt.Sprintf("Cluster %s/%s", c.Namespace, c.Name), terminal.Bold}}
	for _, g := range c.Gates {
		mode := string(g.Mode)
		if g.Hidden {
			mode = "steps hidden"
		}
		title = append(title, plain(fmt.Sprintf("gate %s (%s)", g.Name, mode)))
	}
	if c.Wave != nil {
		title = append(title, plain("wave "+c.Wave.Name))
	}
	if len(c.Gates) == 0 {
		title = append(title, plain("no gate"))
	}
	p.flow(title...)
	p.server(r.Server)

	if c.Upgrade != nil {
		p.newline()
		p.upgrade(*c.Upgrade, r.Time.Time)
	}
	for _, o := range c.Owners {
		p.newline()
		p.owner(o, r.Time.Time)
	}
	if len(c.Owners) == 0 {
		p.newline()
		p.wrap(0, plain("It has no KubeadmControlPlane, MachineDeployment or MachineSet."))
	}

	p.noticesAndAdvice(c.Notices, c.Advice)
	return p.out.String()
}

func (p *page) noticesAndAdvice(notices []report.Notice, all []report.Advice) {
	if len(notices) > 0 {
		p.newline()
	}
	for _, notice := range notices {
		p.paragraph(noticeLead(notice), plain(notice.Message))
	}

	if len(all) > 0 {
		p.newline()
	}
	for _, advice := range all {
		p.advice(advice)
	}
}

func noticeLead(n report.Notice) span {
	if n.IsFault() {
		return span{"Problem: ", terminal.Red}
	}
	return span{"Note: ", terminal.Cyan}
}

func (p *page) server(s report.Server) {
	if s.State != report.ServerUp {
		p.paragraph(span{"Warning: ", terminal.Yellow}, plain(s.Message))
	}
}

func (p *page) owner(o report.Owner, now time.Time) {
	head := []span{ownerTitle(o.Kind, o.Name), phase(o)}
	if since := phaseSince(o); since != nil {
		head[1].text += " " + age(*since, now)
	}
	serving := fmt.Sprintf("serving %d", o.Serving)
	if o.Phase != v1alpha1.PhaseIdle {
		head = append(head, plain("gen "+generations(o, " → ")), plain(fmt.Sprintf("%s %d/%d replaced", bar(o.Replaced, o.Replicas), o.Replaced, o.Replicas)))
	} else {
		if p.Live {
			head = append(head, plain(bar(o.Replaced, o.Replicas)))
		}
		serving += fmt.Sprintf(" of %d", o.Replicas)
	}
	if o.Floor != nil {
		serving += fmt.Sprintf(", floor %d", *o.Floor)
	}
	p.flow(append(head, plain(serving))...)

	p.machines(o.Machines, now)
	for _, line := range p.ownerDetails(o, now) {
		p.paragraph(plain("  "+line.label+": "), plain(line.text))
	}
}

// phaseSince is nil if it isn't known. A pause may be much younger than the hold that it falls in, or older than the rollout.
func phaseSince(o report.Owner) *metav1.Time {
	switch {
	case o.Phase != v1alpha1.PhasePaused:
		return o.Since
	case o.Pause != nil && o.Reason == string(gate.Paused):
		return o.Pause.Since
	default:
		return nil
	}
}

func age(since metav1.Time, now time.Time) string {
	return duration.ShortHumanDuration(max(now.Sub(since.Time), 0))
}

func ownerTitle(kind v1alpha1.OwnerKind, name string) span {
	if kind == v1alpha1.KindMachineDeployment || kind == v1alpha1.KindMachineSet {
		return span{"Workers " + name, terminal.Bold}
	}
	return span{"Control plane " + name, terminal.Bold}
}

type detail struct{ label, text string }

// ownerDetails are the lines under an owner's Machines. They leave out what the rows or another line say.
func (p *page) ownerDetails(o report.Owner, now time.Time) []detail {
	message := o.Message
	for _, m := range o.Machines {
		message = strings.Replace(message, fmt.Sprintf("%s (%s)", m.Name, m.Message), m.Name, 1)
		if m.Held() && m.Deletion.Step != nil && m.Deletion.Message == o.Message {
			message = strings.Replace(message, m.Deletion.Step.Verdict, stepText(*m.Deletion.Step, now), 1)
		}
	}
	var lines []detail
	switch unreachable := o.Reason == v1alpha1.FloorUnreachableReason; {
	case message == "" || o.Mode == "" || o.Phase == v1alpha1.PhasePaused && !unreachable:
	case o.WaitsForWave():
		lines = append(lines, detail{"Waiting", strings.TrimPrefix(message, "waiting ")})
	case o.Phase == v1alpha1.PhaseStalled && !unreachable:
		lines = append(lines, detail{"Stalled", "past its progressDeadline; " + message})
	case o.Phase == v1alpha1.PhaseHeld || o.Phase == v1alpha1.PhaseStalled:
		lines = append(lines, detail{string(o.Phase), message})
	case unreachable:
		lines = append(lines, detail{"Warning", message})
	default:
		lines = append(lines, detail{"Now", message})
	}
	if pause := o.Pause; pause != nil {
		line := detail{"Paused", cmp.Or(pause.Reason, "no reason given")}
		if pause.OnCluster {
			line.label = "Paused with its Cluster"
		} else if pause.FleetGate != "" {
			line.label = "Paused with FleetGate " + pause.FleetGate
		}
		if pause.Since != nil && o.Reason != string(gate.Paused) {
			line.text += " (set " + age(*pause.Since, now) + " ago)"
		}
		if o.Mode != v1alpha1.ModeEnforce {
			line.text += " (no effect without an enforcing gate)"
		}
		lines = append(lines, line)
	}
	if o.Window != nil && !strings.Contains(o.Message, o.Window.Message) {
		lines = append(lines, detail{"Outside its windows", o.Window.Message})
	}
	lines = slices.Concat(lines, turnDetails(o.Turn, now), auditDetail(o), podDetails(o.Machines), p.changeDetails(o.Change))
	if found := differences(o); len(found) > 0 {
		lines = append(lines, detail{"Differences", wording.Some(found)})
	}
	for _, a := range o.Accepted {
		line := detail{"Accepted", fmt.Sprintf("%s (%s)", a.Name, a.Reason)}
		if p.Wide {
			line.text += " by the annotation " + a.Annotation
		}
		lines = append(lines, line)
	}
	if o.Baseline != nil && baseline(*o.Baseline) != "" {
		lines = append(lines, detail{"Baseline", baseline(*o.Baseline)})
	}
	return lines
}

// turnDetails say what a wave means for an owner, apart from a wait.
func turnDetails(t *report.Turn, now time.Time) []detail {
	switch {
	case t == nil:
		return nil
	case t.State == v1alpha1.TurnGoing && t.Message != "":
		return []detail{{"Audit", "it would have waited for its turn, because " + t.Message}}
	case t.State == v1alpha1.TurnGoing && (t.Exempt == v1alpha1.ExemptFix || t.Exempt == v1alpha1.ExemptRollback):
		return []detail{{"Wave", "a " + strings.ToLower(string(t.Exempt)) + " waits for no wave"}}
	case t.Soak == nil:
		return nil
	case t.Soak.Failed:
		return []detail{{"Soak failed", t.Soak.Message}}
	}
	text := "began " + age(t.Soak.Since, now) + " ago"
	if t.Soak.Over(now) {
		text = "over; the new Nodes stay checked while a wave has a change"
	} else if t.Soak.Until != nil {
		text = "until " + t.Soak.Until.UTC().Format(soakTime) + " (" + duration.HumanDuration(t.Soak.Until.Sub(now)) + " left)"
	}
	if t.Soak.Message != "" {
		text += "; " + t.Soak.Message
	}
	return []detail{{"Soak", text}}
}

// soakTime has the day, since a soak may last several.
const soakTime = "2 Jan 15:04:05 MST"

// differences are those that keep a new Machine from passing or an old one from going.
func differences(o report.Owner) []string {
	found := sets.New[string]()
	for _, m := range o.Machines {
		if step := m.AwaitedStep(); step != nil {
			for _, d := range step.Differences {
				found.Insert(string(d))
			}
		}
	}
	return sets.List(found)
}

func baseline(b report.Baseline) string {
	var parts []string
	add := func(kind string, names []string) {
		if len(names) > 0 {
			parts = append(parts, kind+" "+strings.Join(names, ", "))
		}
	}
	add("DaemonSets", b.DaemonSets)
	add("static Pods", b.StaticPods)
	add("CSI drivers", b.CSIDrivers)
	add("resources", b.Resources)
	add("DRA drivers", b.DRADrivers)
	add("conditions", b.Conditions)
	add("allowed taints", b.Taints)
	return strings.Join(parts, "; ")
}

func phase(o report.Owner) span {
	if o.WaitsForWave() {
		return span{"Waiting", terminal.Cyan}
	}
	if o.FailsInSoak() {
		return span{"Failing", terminal.Red}
	}
	return span{string(o.Phase), map[v1alpha1.Phase]terminal.Style{
		v1alpha1.PhaseIdle:        terminal.Green,
		v1alpha1.PhaseProgressing: terminal.Cyan,
		v1alpha1.PhaseHeld:        terminal.Yellow,
		v1alpha1.PhasePaused:      terminal.Yellow,
		v1alpha1.PhaseStalled:     terminal.Red,
	}[o.Phase]}
}

// generations is "2" at rest and "1 → 2" in a rollout, which has no number until its first Machine.
func generations(o report.Owner, arrow string) string {
	var from []string
	for _, number := range o.OutdatedGenerations {
		from = append(from, strconv.FormatInt(number, 10))
	}
	to := strconv.FormatInt(o.Generation, 10)
	switch {
	case len(from) == 0 && o.Generation == 0:
		return "-"
	case len(from) == 0:
		return to
	case o.Generation == 0:
		to = "next"
	}
	return strings.Join(from, ",") + arrow + to
}

func bar(done, total int) string {
	const cells = 10
	full := done * cells / max(total, 1)
	return strings.Repeat("█", full) + strings.Repeat("░", cells-full)
}
