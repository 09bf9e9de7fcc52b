package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

// quietSpell is how long a story watches for a deletion that mustn't come. Cluster API retries several times in it.
const quietSpell = 8 * time.Second

// beginGuarded is begin with the gate that requires node-agent.
func beginGuarded(t *testing.T, options ...fixture.Option) (*story, *v1alpha1.RolloutGate) {
	t.Helper()
	s := begin(t, options...)
	gate := s.applyGate()
	s.waitGuarded()
	return s, gate
}

// livingMachines are the Machines of each owner, by its name.
func (s *story) livingMachines() map[string]fixture.Machines {
	s.t.Helper()
	machines := map[string]fixture.Machines{}
	for _, o := range s.owners() {
		machines[o.Name] = o.machines().Living()
	}
	return machines
}

// wantKept watches that none of these Machines goes.
func (s *story) wantKept(machines map[string]fixture.Machines) {
	s.t.Helper()
	s.consistently("no Machine that works goes", quietSpell, func(ctx context.Context) error {
		var errs []error
		for _, o := range s.owners() {
			errs = append(errs, o.keeps(machines[o.Name])(ctx))
		}
		return errors.Join(errs...)
	})
}

// holdBadImage rolls out an image on which node-agent fails, and waits until every owner is held.
func (s *story) holdBadImage() {
	s.t.Helper()
	s.breakOn("bad")
	s.setImage("bad")
	for _, o := range s.owners() {
		o.waitHeldBy("node-agent")
	}
}

// waitHeldBy waits until the owner is held for a cause, and a control plane has been denied too.
func (o owner) waitHeldBy(cause string) {
	o.s.t.Helper()
	o.waitRecord("is held by "+cause, func(status v1alpha1.MachineRolloutStatus) bool {
		return meta.IsStatusConditionTrue(status.Conditions, v1alpha1.HeldCondition) && strings.Contains(status.Message, cause) &&
			(o.Kind != fixture.KubeadmControlPlane || len(status.Requests) > 0)
	})
}

// waitDeniedFor waits until Cluster API's own deletion is held for a reason, and returns its victim.
func (o owner) waitDeniedFor(reason string) (victim string) {
	o.s.t.Helper()
	o.waitRecord("is denied a deletion: "+reason, func(status v1alpha1.MachineRolloutStatus) bool {
		i := slices.IndexFunc(status.Requests, func(r v1alpha1.DeletionRequest) bool { return r.State == v1alpha1.RequestHeld })
		held := meta.FindStatusCondition(status.Conditions, v1alpha1.HeldCondition)
		if i < 0 || held == nil || held.Reason != reason {
			return false
		}
		victim = status.Requests[i].Machine
		return true
	})
	return victim
}

// waitOldNodesSeen waits until the server has looked at a rollout's old Nodes. None may go before that.
func (o owner) waitOldNodesSeen() {
	o.s.t.Helper()
	o.waitRecord("has had its old Nodes looked at", func(status v1alpha1.MachineRolloutStatus) bool {
		return status.Drains != nil && status.Drains.Verdict.Status == metav1.ConditionTrue
	})
}

func (o owner) waitRecord(what string, wanted func(v1alpha1.MachineRolloutStatus) bool) {
	o.s.t.Helper()
	o.s.eventually(o.Name+" "+what, func(ctx context.Context) error {
		record, err := o.Rollout(ctx)
		if err == nil && !wanted(record.Status) {
			err = fmt.Errorf("it is %s %q with the requests %+v", record.Status.Phase, record.Status.Message, record.Status.Requests)
		}
		return err
	})
}

func (o owner) machineRollout() *v1alpha1.MachineRollout {
	o.s.t.Helper()
	record, err := o.Rollout(o.s.t.Context())
	o.s.must(err)
	return record
}

// waitEach waits until the owner has living Machines, and each of them is as wanted.
func (o owner) waitEach(what string, check func(*fixture.Machine) error) {
	o.s.t.Helper()
	o.s.eventually("each Machine of "+o.Name+" "+what, func(ctx context.Context) error {
		machines, err := o.Machines(ctx)
		if err == nil && len(machines.Living()) == 0 {
			err = errors.New("it has none")
		}
		for _, m := range machines.Living() {
			if wrong := check(m); wrong != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", m.Name, wrong))
			}
		}
		return err
	})
}

// waitPassed waits until a Machine's verdict is as wanted.
func (o owner) waitPassed(machine string, want metav1.ConditionStatus) {
	o.s.t.Helper()
	o.waitEach(fmt.Sprintf("called %s has the verdict %s", machine, want), func(m *fixture.Machine) error {
		has := meta.IsStatusConditionPresentAndEqual(m.Status.Conditions, v1alpha1.PassedCondition, want)
		return equal("that", m.Name != machine || has, true)
	})
}

// wantGenerations checks the living Machines' generations, in ascending order, with 0 for none.
func (o owner) wantGenerations(want ...int) {
	o.s.t.Helper()
	if !slices.Contains(want, 0) {
		// The webhook fails open, so on a busy machine it may leave one to the controller.
		o.waitEach("has a generation", func(m *fixture.Machine) error {
			return equal("that it has", metav1.HasLabel(m.ObjectMeta, v1alpha1.GenerationLabel), true)
		})
	}
	var got []int
	for _, m := range o.machines().Living() {
		number, _ := strconv.Atoi(m.Labels[v1alpha1.GenerationLabel])
		got = append(got, number)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		o.s.t.Fatalf("%s has the generations %v, want %v", o.Name, got, want)
	}
}

// wantRefusal checks that a Machine's deletion is denied, and what the denial says. It records nothing.
func (s *story) wantRefusal(machine string, parts ...string) {
	s.t.Helper()
	err := s.cluster.DeleteMachine(s.t.Context(), machine, client.DryRunAll)
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "\n") {
			s.t.Fatalf("deleting %s: got %v, want one line that says %q", machine, err, part)
		}
	}
}

// anyDenial is in every denial that the rule makes, and not in the answer of a server that is down or couldn't decide.
const anyDenial = "See: kubectl rollout-gate status"

// annotateObject sets an annotation on a Cluster or an owner, or with an empty value removes it.
func (s *story) annotateObject(object client.Object, key, value string) {
	s.t.Helper()
	s.must(fixture.Edit(s.t.Context(), s.client, object, func() {
		annotations := object.GetAnnotations()
		if annotations == nil {
			annotations = map[string]string{}
		}
		if annotations[key] = value; value == "" {
			delete(annotations, key)
		}
		object.SetAnnotations(annotations)
	}))
}

func (s *story) pauseRollouts() {
	s.t.Helper()
	s.annotateObject(s.cluster.Object(), v1alpha1.PausedAnnotation, "the story says so")
}

func (s *story) resumeRollouts() {
	s.t.Helper()
	s.annotateObject(s.cluster.Object(), v1alpha1.PausedAnnotation, "")
}

// setCAPIPaused sets Cluster API's own pause on the Cluster, and waits until every owner's controller has seen it.
func (s *story) setCAPIPaused(paused bool) {
	s.t.Helper()
	cluster := s.cluster.Object()
	s.must(fixture.Edit(s.t.Context(), s.client, cluster, func() { cluster.Spec.Paused = &paused }))
	s.waitCAPIPaused(paused, &controlplanev1.KubeadmControlPlaneList{}, &clusterv1.MachineDeploymentList{}, &clusterv1.MachineSetList{})
}

func (s *story) waitCAPIPaused(paused bool, lists ...client.ObjectList) {
	s.t.Helper()
	for _, list := range lists {
		s.eventually(fmt.Sprintf("each of the %T has Paused %t", list, paused), func(ctx context.Context) error {
			if err := s.client.List(ctx, list, client.InNamespace(s.cluster.Namespace)); err != nil {
				return err
			}
			return meta.EachListItem(list, func(object runtime.Object) error {
				getter, ok := object.(interface{ GetConditions() []metav1.Condition })
				return equal("that it has", ok && meta.IsStatusConditionTrue(getter.GetConditions(), clusterv1.PausedCondition) == paused, true)
			})
		})
	}
}

func (s *story) changeGate(gate *v1alpha1.RolloutGate, change func(*v1alpha1.RolloutGate)) {
	s.t.Helper()
	s.must(fixture.Edit(s.t.Context(), s.client, gate, func() { change(gate) }))
}

func withMinServing(value string) func(*v1alpha1.RolloutGate) {
	floor := intstr.Parse(value)
	return func(gate *v1alpha1.RolloutGate) {
		gate.Spec.MinServing = v1alpha1.MinServing{ControlPlane: &floor, Workers: &floor}
	}
}

// waitNote waits for an Event of ours with a reason and a text, and returns how many there are.
func (s *story) waitNote(reason, text string) (found int) {
	s.t.Helper()
	s.eventually(fmt.Sprintf("an Event %s says %q", reason, text), func(ctx context.Context) error {
		var events eventsv1.EventList
		if err := s.client.List(ctx, &events, client.InNamespace(s.cluster.Namespace), client.MatchingFields{"reason": reason}); err != nil {
			return err
		}
		found = len(slices.DeleteFunc(events.Items, func(e eventsv1.Event) bool { return !strings.Contains(e.Note, text) }))
		return equal("that there is one", found > 0, true)
	})
	return found
}
