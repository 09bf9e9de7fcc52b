package report

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// grace is how long a running server may take to catch up with a change.
const grace = 15 * time.Second

const whileDown = "While it is down, no step runs, verdicts go stale, and gated rollouts wait. Pools and control planes that aren't rolling out can still be scaled, repaired and deleted."

func serverOf(in Input, subjects []subject) Server {
	if !in.Fleet.Installed {
		return Server{ServerNotInstalled, "rollout-gate isn't installed in this management cluster, so no rollout is held and no new Machine is labelled."}
	}
	if d := in.Deployment; d != nil && d.Status.AvailableReplicas == 0 {
		return Server{ServerDown, fmt.Sprintf("The server is down: Deployment %s/%s has no available Pod. %s", d.Namespace, d.Name, whileDown)}
	}
	if availableSince(in.Deployment).After(in.Now.Add(-grace)) {
		return Server{State: ServerUp} // Just after an install, every Cluster is new to the server.
	}
	for _, s := range subjects {
		for i, rollout := range s.rollouts {
			undone := undoneFor(s.Owners[i], rollout, in.Now.Add(-grace))
			if undone == "" && rollout.Owner.ControlPlane {
				undone = undoneUpgrade(s, in.Now.Add(-grace))
			}
			switch {
			case undone == "":
			case in.Deployment != nil:
				return Server{ServerBehind, fmt.Sprintf("The server runs, but %s. See its log, and whether --namespace or --watch-filter leaves Cluster %s/%s out.", undone, s.Namespace, s.Name)}
			default:
				return Server{ServerBehind, fmt.Sprintf("The server seems to be down: %s. %s", undone, whileDown)}
			}
		}
	}
	return Server{State: ServerUp}
}

// availableSince is zero if the Deployment is unknown or isn't available.
func availableSince(d *appsv1.Deployment) time.Time {
	for _, c := range ptr.Deref(d, appsv1.Deployment{}).Status.Conditions {
		if c.Type == appsv1.DeploymentAvailable && c.Status == corev1.ConditionTrue {
			return c.LastTransitionTime.Time
		}
	}
	return time.Time{}
}

// undoneFor names something that has been due since before the given time. The server writes
// no heartbeat, so one that stopped while nothing changed can't be told from one that runs.
func undoneFor(owner inventory.Owner, r gate.Rollout, before time.Time) string {
	if r.Owner.CAPIPaused || r.Owner.Deleting {
		return ""
	}
	object := owner.Object()
	recorded, computed := r.Record.Status, r.Review().Status
	if recorded.Phase == "" && object.GetCreationTimestamp().Time.Before(before) {
		return fmt.Sprintf("it has no record of %s", r.Owner.Name)
	}
	for _, m := range owner.Machines {
		if model.GenerationOf(m) == 0 && m.DeletionTimestamp == nil && lastWrite(m).Before(before) {
			return fmt.Sprintf("it hasn't labelled %s", m.Name)
		}
	}

	current := slices.Equal(recorded.Gates, computed.Gates) && ptr.Equal(recorded.Replicas, computed.Replicas) &&
		ptr.Equal(recorded.Outdated, computed.Outdated) && ptr.Equal(recorded.Serving, computed.Serving) && ptr.Equal(recorded.Floor, computed.Floor)
	changed := func(m *clusterv1.Machine) bool { return !lastWrite(m).Before(before) }
	if !current && writtenBefore(before, r.AllGates.Gates, object, &r.Record) && !slices.ContainsFunc(owner.Machines, changed) {
		return fmt.Sprintf("its record of %s is behind", r.Owner.Name)
	}
	return ""
}

// writtenBefore reports whether no gate and no other object was written since a time.
func writtenBefore(before time.Time, gates []*v1alpha1.RolloutGate, objects ...metav1.Object) bool {
	for _, g := range gates {
		objects = append(objects, g)
	}
	return !slices.ContainsFunc(objects, func(o metav1.Object) bool { return !lastWrite(o).Before(before) })
}

func lastWrite(object metav1.Object) time.Time {
	last := object.GetCreationTimestamp().Time
	for _, entry := range object.GetManagedFields() {
		if entry.Time != nil && entry.Time.After(last) {
			last = entry.Time.Time
		}
	}
	return last
}

// undoneUpgrade is undoneFor for a Cluster's version.
func undoneUpgrade(s subject, before time.Time) string {
	request := s.request()
	if request == nil || s.plan.RecordedCheck() != nil || !writtenBefore(before, s.plan.Gates, s, &s.plan.Record) {
		return ""
	}
	return "it hasn't processed the request for " + request.Version
}
