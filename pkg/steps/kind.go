package steps

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/policy"
)

// kind is what a step does.
type kind interface {
	// validate checks what the schema can't, and refuses a phase in which the step means nothing.
	validate(phase Phase, path *field.Path) field.ErrorList
	// check looks, or takes an action further. It runs on every change to what it read from the
	// workload cluster's cache, so whatever may be slow goes through run.poll.
	check(ctx context.Context, r *run) result
}

// The interfaces below are what only some kinds can do. The engine asks for them, and never for a kind by name.
// Those about the baseline are in defaults.go, whose table also says which kind each default step gives way to.

// actor is a kind that may act. An action is checked only while the steps before it pass,
// and no more once it has passed.
type actor interface {
	acts() bool
}

// essentialActor is a kind whose action a Node can't work without. It is also done on Machines that are older than the gate.
type essentialActor interface {
	essential()
}

// approvable is a kind that waits for a person's approval.
type approvable interface {
	// request says what is waited for, without the command that approves.
	request() string
}

// soaker is a kind that waits while the steps before it keep passing. It starts over when one of them stops.
type soaker interface {
	soakTime() time.Duration
}

// agentCaller is a kind that only looks, but labels the Node so that an outside agent sets to work.
type agentCaller interface {
	callsAgent()
}

// endpointCaller is a kind that calls a URL or a Service.
type endpointCaller interface {
	callee() callee
}

// namespaced is a kind that makes an object in a namespace of the workload cluster.
type namespaced interface {
	namespace() string
}

// is reports whether a step's kind has an optional interface.
func is[Interface any](s Step) bool {
	_, ok := s.kind.(Interface)
	return ok
}

// HasEssentialAction reports whether a gate has a step without whose action a new Node can't work.
func HasEssentialAction(gate *v1alpha1.RolloutGate) bool {
	return slices.ContainsFunc(List(policy.Policy{Gates: []*v1alpha1.RolloutGate{gate}}), is[essentialActor])
}

// NeedsApproval reports whether the step waits for a person's approval.
func (s Step) NeedsApproval() bool { return is[approvable](s) }

// Unapproved is what a step says while it waits for approval, less the command. It is empty for any other step.
func (s Step) Unapproved() string {
	if a, ok := s.kind.(approvable); ok {
		return a.request()
	}
	return ""
}

// SoakTime is how long the steps before this one must keep passing. It is zero for a step that doesn't soak.
func (s Step) SoakTime() time.Duration {
	if k, ok := s.kind.(soaker); ok {
		return k.soakTime()
	}
	return 0
}

// NeededNamespace is a namespace that the workload cluster must have for the step to act, or empty.
func (s Step) NeededNamespace() string {
	if k, ok := s.kind.(namespaced); ok {
		return k.namespace()
	}
	return ""
}

// leavesNoTrace reports whether the step acts by calling an endpoint. Only the server then knows that it was done.
func (s Step) leavesNoTrace() bool { return s.Acts() && is[endpointCaller](s) }

// kindsOf returns the kinds that a step sets, by field name. A valid step has one.
func kindsOf(s v1alpha1.Step) map[string]kind {
	found := map[string]kind{}
	add := func(name string, set bool, k kind) {
		if set {
			found[name] = k
		}
	}
	add("daemonSets", s.DaemonSets != nil, daemonSets{s.DaemonSets})
	add("pods", s.Pods != nil, pods{s.Pods})
	add("csi", s.CSI != nil, csi{s.CSI})
	add("resources", s.Resources != nil, resources{s.Resources})
	add("node", s.Node != nil, nodeState{s.Node})
	add("removeTaints", s.RemoveTaints != nil, removeTaints{s.RemoveTaints})
	add("soak", s.Soak != nil, soak{s.Soak})
	add("approval", s.Approval != nil, approval{s.Approval})
	add("cel", s.CEL != nil, expression{s.CEL})
	add("workloads", s.Workloads != nil, workloads{s.Workloads})
	add("loadBalancer", s.LoadBalancer != nil, loadBalancer{s.LoadBalancer})
	add("kubeletConfig", s.KubeletConfig != nil, kubeletConfig{s.KubeletConfig})
	add("job", s.Job != nil, job{s.Job})
	add("http", s.HTTP != nil, httpCall{s.HTTP})
	add("prometheus", s.Prometheus != nil, prometheus{s.Prometheus})
	return found
}

func acts(k kind) bool {
	a, ok := k.(actor)
	return ok && a.acts()
}
