package property_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// world is one Cluster, its gates, and all who act on them.
type world struct {
	now    time.Time
	dice   *rand.Rand
	owners []*owner
	rules  rules
	// gates are the rules as objects.
	gates []v1alpha1.RolloutGate
	// server is nil while it is down.
	server   *server
	people   []*person
	provider *actor
	actors   []*actor

	// unreachable is true while no step can be checked, and undrainable while the beforeDelete step fails.
	unreachable, undrainable bool
	// stuck is the Machine whose drain doesn't end, if any.
	stuck *machine
	// flaky is true while a write may be lost on its way.
	flaky bool
	// unwritable are the Machines on which each write of labels fails.
	unwritable []*machine
	// Each counter goes up with every change of its kind, which is how an actor is woken.
	specWrites, machineWrites, recordWrites, nodeWrites int

	oracle  oracle
	names   int
	reached map[string]bool
	logf    func(format string, args ...any)
	failure string
}

// owner is a KubeadmControlPlane or a MachineDeployment.
type owner struct {
	name                         string
	controlPlane, onDelete       bool
	replicas, surge, unavailable int
	paused                       bool
	// template is the present one. Those before it were 1, 2, …
	template, templates int
	// broken are the templates whose Nodes fail their steps.
	broken map[int]bool
	// cramped are those whose Nodes pass, and take no Pod. evicted is true once the rollout has drained a Node.
	cramped map[int]bool
	evicted bool
	// observed is the template that a MachineDeployment has last acted on.
	observed int
	// revision counts the edits of its spec, and reconciled is the last that a control plane got through without an error.
	revision, reconciled int64
	// order ranks a new Machine among Cluster API's victims, by its deletion order or its failure domain.
	order func(age int) int
	// remediating is a control plane's annotation remediation-in-progress.
	remediating bool
	// judge sets its workers' UpToDate conditions.
	judge  *actor
	outage outage

	sets     []*machineSet
	machines []*machine
	record   record
	// specWrites and machineWrites wake Cluster API. statusWrites are those of its MachineSets.
	specWrites, machineWrites, statusWrites int
}

type record struct {
	v1alpha1.MachineRollout
	version int
}

type machineSet struct {
	name               string
	template, replicas int
	// counted and available are its status.
	counted, available     int
	version, machineWrites int
	gone                   bool
	inOutage               v1alpha1.InOutage
}

type nodeState int

const (
	booting nodeState = iota
	ready
	notReady
	// silent is a Node whose Ready is Unknown, which Cluster API's choice of victims takes for a healthy one.
	silent
)

type machine struct {
	// Machine is what its labels, annotations and conditions say.
	model.Machine
	guarded  bool
	inOutage v1alpha1.InOutage
	version  int
	// judgedOutdated is a worker's UpToDate condition, which only the API server goes by.
	judgedOutdated bool

	owner          *owner
	set            *machineSet
	template, rank int
	// infraGeneration is the label of a control-plane Machine's InfraMachine.
	infraGeneration int64
	node            nodeState
	// works is whether its afterCreate steps would pass if they were checked now.
	works bool
	// expiring is true once its certificates are due, and dismantled once its InfraMachine is gone.
	expiring, dismantled bool
	// tainted is true while the autoscaler is removing its Node, and unapproved while a step waits for a person.
	tainted, unapproved bool
	past                past
}

func (w *world) name(prefix string) string {
	w.names++
	return fmt.Sprintf("%s%d", prefix, w.names)
}

// conceive returns a Machine that is yet to be created.
func (w *world) conceive(o *owner, set *machineSet, template int) *machine {
	m := &machine{owner: o, set: set, template: template, works: !o.broken[template]}
	m.Name, m.rank = w.name(o.name+"-"), o.order(w.names)
	m.UID, m.Unhealthy = types.UID(m.Name), "it has no Node yet"
	if m.Unjudged = o.controlPlane; o.controlPlane {
		m.Build = fmt.Sprint("build ", template)
	} else {
		m.Set = set.name
	}
	w.oracle.conceived(m)
	return m
}

// written is called after each write to a Machine.
func (w *world) written(m *machine) {
	m.version++
	w.machineWrites++
	m.owner.machineWrites++
	if m.set != nil {
		m.set.machineWrites++
	}
}

func (w *world) edited(o *owner) {
	o.revision++
	o.specWrites++
	w.specWrites++
}

func (w *world) scale(o *owner, set *machineSet, replicas int) {
	if set.gone || set.replicas == replicas {
		return
	}
	w.logf("  %s goes from %d to %d", set.name, set.replicas, replicas)
	set.replicas = replicas
	set.version++
	o.statusWrites++
	w.specWrites++
}

func (w *world) setNode(m *machine, state nodeState) {
	if m.node == state {
		return
	}
	m.node, m.Node, m.MemberHealthy, m.Unhealthy = state, m.Name, state == ready, "its Node is not Ready"
	if state == ready {
		m.Unhealthy, m.Remediation = map[bool]string{true: "the autoscaler is removing its Node"}[m.tainted], model.NotRemediating
	}
	w.written(m)
}

func (w *world) setWorks(m *machine, works bool) {
	m.works = works
	w.nodeWrites++
}

// provide boots new Machines and takes down deleting ones, a step at a time and in any order.
func (w *world) provide(a *actor) {
	var busy []*machine
	for _, o := range w.owners {
		busy = append(busy, where(o.machines, func(m *machine) bool { return m != w.stuck && (m.Deleting || m.node == booting) })...)
	}
	if len(busy) == 0 {
		return
	}
	switch m := busy[w.dice.IntN(len(busy))]; {
	case !m.Deleting:
		w.logf("  %s is Ready", m.Name)
		w.setNode(m, ready)
	case !m.dismantled:
		m.dismantled = true
		w.written(m)
	default:
		w.logf("  %s is gone", m.Name)
		m.owner.machines = where(m.owner.machines, func(other *machine) bool { return other != m })
		w.written(m)
	}
	a.again = true
}

func (w *world) failf(format string, args ...any) {
	if w.failure == "" {
		w.failure = fmt.Sprintf(format, args...)
	}
}

// loses reports whether a request is lost on its way.
func (w *world) loses() bool { return w.flaky && w.dice.IntN(16) == 0 }

func (o *owner) machine(name string) *machine {
	if i := slices.IndexFunc(o.machines, func(m *machine) bool { return m.Name == name }); i >= 0 {
		return o.machines[i]
	}
	return nil
}

// outdated is true when Cluster API means to replace it. A control plane says so in a condition.
func (m *machine) outdated() bool {
	if m.owner.controlPlane {
		return m.Outdated
	}
	return m.template != m.owner.template
}

func (m *machine) staying() bool { return !m.Deleting }
func (m *machine) marked() bool  { return m.Remediation != model.NotRemediating }

func where[T any](all []T, match func(T) bool) []T {
	var found []T
	for _, one := range all {
		if match(one) {
			found = append(found, one)
		}
	}
	return found
}

func count[T any](all []T, match func(T) bool) int {
	n := 0
	for _, one := range all {
		if match(one) {
			n++
		}
	}
	return n
}
