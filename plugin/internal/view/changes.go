package view

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/plugin/internal/report"
)

// Logged draws a message as an entry of a log.
func Logged(at time.Time, message string, options Options) string {
	p := &changes{page: page{Options: options}, at: at}
	p.entry(message)
	return p.out.String()
}

// Changes draws an entry for each thing that differs between two reports, and nothing if only time has passed.
// With details, Machines, notices and advice count too.
func Changes(before, after report.Report, details bool, options Options) string {
	p := &changes{page: page{Options: options}, at: after.Time.Time, details: details}
	if before.Server.State != after.Server.State {
		p.entry(strings.TrimSpace(fmt.Sprintf("The server's state is %s. %s", after.Server.State, after.Server.Message)))
	}
	gone := pair(before.Clusters, after.Clusters, func(c report.Cluster) string { return c.Namespace + "/" + c.Name }, p.cluster)
	for _, name := range gone {
		p.entry("Cluster " + name + " is gone")
	}
	return p.out.String()
}

type changes struct {
	page
	at      time.Time
	details bool
}

func (p *changes) entry(message string) {
	p.paragraph(plain(p.at.Format(time.TimeOnly)+"  "), plain(message))
}

func (p *changes) cluster(before, after report.Cluster) {
	named := func(what string) string {
		switch {
		case p.Namespaces:
			return after.Namespace + "/" + after.Name + " " + what
		case p.details:
			return what
		default:
			return after.Name + " " + what
		}
	}
	name := func(o report.Owner) string { return named(wording.Owner(o.Kind, o.Name)) }
	if request(before.Upgrade) != request(after.Upgrade) {
		p.entry(named("cluster/"+after.Name) + ": " + request(after.Upgrade))
	}
	gone := pair(before.Owners, after.Owners, name, func(was, o report.Owner) {
		if p.details {
			p.accepted(name(o), was.Accepted, o.Accepted)
			p.machines(was.Machines, o.Machines)
		}
		if summary(was) != summary(o) {
			p.entry(name(o) + ": " + summary(o))
		}
	})
	for _, owner := range gone {
		p.entry(owner + " is gone")
	}
	if !p.details {
		return
	}
	for _, notice := range after.Notices {
		if !slices.Contains(before.Notices, notice) {
			p.entry(noticeLead(notice).text + notice.Message)
		}
	}
	for _, advice := range after.Advice {
		if !slices.ContainsFunc(before.Advice, func(was report.Advice) bool { return reflect.DeepEqual(was, advice) }) {
			p.entry(advice.Message)
			p.command(advice.Command)
		}
	}
}

func request(u *report.Upgrade) string {
	if u == nil {
		return "no version is requested any more"
	}
	return strings.TrimSuffix(fmt.Sprintf("upgrade %s → %s, %s; %s", u.From, u.Version, u.State, u.Message), "; ")
}

// summary is how an owner stands, with nothing in it that time alone changes.
func summary(o report.Owner) string {
	text := fmt.Sprintf("%s, serving %d of %d", o.Phase, o.Serving, o.Replicas)
	if !idle(o) {
		text = fmt.Sprintf("%s, gen %s, %s replaced, serving %d", o.Phase, generations(o, " → "), progress(o), o.Serving)
	}
	if o.Floor != nil {
		text += fmt.Sprintf(", floor %d", *o.Floor)
	}
	if o.Message != "" {
		text += "; " + o.Message
	}
	return text
}

func (p *changes) accepted(owner string, before, after []report.Acceptance) {
	gone := pair(before, after, func(a report.Acceptance) string { return a.Name }, func(was, a report.Acceptance) {
		if was.Name == "" {
			p.entry(fmt.Sprintf("%s: accepted %s (%s)", owner, a.Name, a.Reason))
		}
	})
	if len(gone) > 0 {
		p.entry(owner + ": no longer accepted: " + wording.Some(gone))
	}
}

func (p *changes) machines(before, after []report.Machine) {
	var changed []report.Machine
	gone := pair(before, after, func(m report.Machine) string { return m.Name }, func(was, m report.Machine) {
		if was.Name == "" || state(was, timeless) != state(m, timeless) {
			changed = append(changed, m)
		}
	})
	if !p.Wide {
		changed = fold(changed)
	}
	for _, m := range changed {
		p.entry(m.Name + ": " + state(m, timeless).text)
	}
	if len(gone) > 0 {
		p.entry(wording.Some(gone) + ": gone")
	}
}

// pair calls each with every item of after and its namesake in before, which is zero for a new one.
// It returns the names that only before has.
func pair[T any](before, after []T, name func(T) string, each func(was, is T)) (gone []string) {
	left := map[string]T{}
	for _, item := range before {
		left[name(item)] = item
	}
	for _, item := range after {
		each(left[name(item)], item)
		delete(left, name(item))
	}
	for _, item := range before {
		if _, ok := left[name(item)]; ok {
			gone = append(gone, name(item))
		}
	}
	return gone
}
