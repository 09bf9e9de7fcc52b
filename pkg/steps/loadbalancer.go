package steps

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/baseline"
)

const (
	defaultMaxSilence = 5 * time.Minute
	// failureStands is how long a failure counts unless it is repeated. The service controller retries at
	// least every 5 minutes and may record one Warning in 5, but its spam filter can drop the final success.
	failureStands = 15 * time.Minute
	// exclusionLag allows for the service controller seeing the end of an exclusion before we do.
	exclusionLag = 2 * time.Second
	// Events are listed, not watched: a cluster has many, and few are of Services.
	eventsInterval, settledEventsInterval = 3 * time.Second, 20 * time.Second
)

// balancerOutcomes has the reasons of the service controller's Events that end a sync, and whether it worked.
var balancerOutcomes = map[string]bool{
	"EnsuredLoadBalancer":      true,
	"UpdatedLoadBalancer":      true,
	"SyncLoadBalancerFailed":   false,
	"UpdateLoadBalancerFailed": false,
}

type loadBalancer struct{ *v1alpha1.LoadBalancerStep }

func (l loadBalancer) validate(phase Phase, path *field.Path) field.ErrorList {
	return slices.Concat(
		onlyIn(phase, path, AfterCreate),
		validateSelector(l.Selector, path.Child("selector")),
		validatePositive(l.MaxSilence, path.Child("maxSilence")),
	)
}

func (l loadBalancer) check(ctx context.Context, r *run) result {
	if excludedFromBalancers(r.node) {
		r.progress.Excluded = true
		return passes()
	}
	if r.progress.Excluded {
		r.progress.Excluded, r.progress.Started = false, r.now.Add(-exclusionLag).Truncate(time.Second)
	}
	eligible := latest(r.node.CreationTimestamp.Time, r.progress.Started)
	if !r.Memory.Proven() {
		eligible = latest(eligible, r.Machine.CreationTimestamp.Time) // The Node object may be an earlier Machine's.
	}

	var list corev1.ServiceList
	if err := r.Workload.Cached.List(ctx, &list); baseline.IgnoreAbsent(err) != nil {
		return errored(err)
	}
	services := slices.DeleteFunc(list.Items, func(s corev1.Service) bool { return !l.waitsFor(&s) })
	if len(services) == 0 {
		return passes()
	}
	interval := eventsInterval
	if r.now.Sub(eligible) > defaultMaxSilence {
		interval = settledEventsInterval
	}
	return r.poll(ctx, interval, func(ctx context.Context) result {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		var events corev1.EventList
		if err := r.Workload.Live.List(ctx, &events, client.MatchingFields{"involvedObject.kind": "Service"}); baseline.IgnoreAbsent(err) != nil {
			return errored(fmt.Errorf("can't read Events: %w", Stable(err)))
		}
		controller := sync.OnceValue(func() result { return cloudControllerRuns(ctx, r.Workload.Live, r.now) })
		var found []result
		for _, service := range services {
			found = append(found, l.judge(&service, lastOutcome(&service, events.Items), eligible, r.now, controller))
		}
		slices.SortFunc(found, func(a, b result) int { return cmp.Compare(a.why, b.why) })
		return worst(found...)
	})
}

// excludedFromBalancers follows the service controller, which doesn't ask whether a Node is Ready.
func excludedFromBalancers(node *corev1.Node) bool {
	if value, labelled := node.Labels[corev1.LabelNodeExcludeBalancers]; labelled {
		if excluded, err := strconv.ParseBool(value); excluded || err != nil {
			return true
		}
	}
	return node.DeletionTimestamp != nil || len(taintsAmong(node, []string{AutoscalerTaint})) > 0
}

func (l loadBalancer) waitsFor(service *corev1.Service) bool {
	name := nameOf(service)
	switch {
	// The service controller leaves a Service with a class to others.
	case service.Spec.Type != corev1.ServiceTypeLoadBalancer, service.Spec.LoadBalancerClass != nil:
		return false
	case service.DeletionTimestamp != nil, slices.Contains(l.Except, name):
		return false
	case slices.Contains(l.Names, name):
		return true
	case len(service.Status.LoadBalancer.Ingress) == 0:
		return false // It has no traffic to lose, and may never get a balancer.
	default:
		return selects(l.Selector, service) || l.Selector == nil && len(l.Names) == 0
	}
}

func (l loadBalancer) judge(service *corev1.Service, last *corev1.Event, eligible, now time.Time, controller func() result) result {
	switch {
	case last != nil && !balancerOutcomes[last.Reason] && now.Sub(lastSeen(last)) < failureStands:
		return failed("Service %s failed to be reconciled: %s", nameOf(service), cloudError(last.Message))
	case last != nil && balancerOutcomes[last.Reason] && !lastSeen(last).Before(eligible):
		return passes()
	case now.Sub(eligible) < durationOr(l.MaxSilence, defaultMaxSilence):
		return waiting("Service %s hasn't been reconciled since the Node became eligible", nameOf(service))
	}
	// A controller that is down is silent too.
	res := controller()
	if !res.passes() {
		res.why = fmt.Sprintf("Service %s has no Event for this Node, and %s", nameOf(service), res.why)
	}
	return res
}

// lastOutcome returns the Event of a Service's last sync, if there is one.
func lastOutcome(service *corev1.Service, events []corev1.Event) *corev1.Event {
	var last *corev1.Event
	for i := range events {
		event, of := &events[i], events[i].InvolvedObject
		if _, ends := balancerOutcomes[event.Reason]; !ends || of.Namespace != service.Namespace || of.Name != service.Name || of.UID != service.UID {
			continue
		}
		if last == nil {
			last = event
		}
		// Times are in seconds, and a failed update is tried again at once.
		written, _ := resourceversion.CompareResourceVersion(event.ResourceVersion, last.ResourceVersion)
		if cmp.Or(lastSeen(event).Compare(lastSeen(last)), written) > 0 {
			last = event
		}
	}
	return last
}

// lastSeen is when an Event last happened: a repeat updates the first one's object.
func lastSeen(event *corev1.Event) time.Time {
	if event.Series != nil {
		return event.Series.LastObservedTime.Time
	}
	return latest(event.LastTimestamp.Time, event.EventTime.Time)
}

// cloudError drops what the controller puts before the cloud's words, which changes with the Nodes and the kind of sync.
func cloudError(message string) string {
	for _, lead := range []string{"], error: ", "failed to ensure load balancer: "} {
		if _, cause, found := strings.Cut(message, lead); found {
			return cause
		}
	}
	return strings.TrimPrefix(message, "(combined from similar events): ")
}

const (
	// cloudControllerName is the default name of its Lease, and part of what providers call their Deployments.
	cloudControllerName = "cloud-controller-manager"
	// leaseSlack allows for a change of leader, and for the workload cluster's clock.
	leaseSlack = time.Minute
)

// cloudControllerRuns passes while the cloud controller manager is seen to run. Otherwise it is unknown: the Node isn't at fault.
func cloudControllerRuns(ctx context.Context, live client.Reader, now time.Time) result {
	var leases coordinationv1.LeaseList
	if err := live.List(ctx, &leases, client.InNamespace(metav1.NamespaceSystem)); baseline.IgnoreAbsent(err) != nil {
		return errored(fmt.Errorf("its controller's Lease can't be read: %w", Stable(err)))
	}
	owned := slices.DeleteFunc(leases.Items, func(l coordinationv1.Lease) bool { return !strings.Contains(l.Name, cloudControllerName) })
	switch {
	case slices.ContainsFunc(owned, func(l coordinationv1.Lease) bool { return renewed(l.Spec, now) }):
		return passes()
	case len(owned) > 0:
		return unknown("the cloud controller manager has stopped renewing Lease %s", nameOf(&owned[0]))
	}

	// With a single replica it may elect no leader.
	var deployments appsv1.DeploymentList
	if err := live.List(ctx, &deployments, client.InNamespace(metav1.NamespaceSystem)); baseline.IgnoreAbsent(err) != nil {
		return errored(fmt.Errorf("its controller's Deployment can't be read: %w", Stable(err)))
	}
	if slices.ContainsFunc(deployments.Items, func(d appsv1.Deployment) bool {
		return strings.Contains(d.Name, cloudControllerName) && d.Status.AvailableReplicas > 0
	}) {
		return passes()
	}
	return unknown("no cloud controller manager is seen to run in kube-system")
}

func renewed(lease coordinationv1.LeaseSpec, now time.Time) bool {
	lasts := time.Duration(ptr.Deref(lease.LeaseDurationSeconds, 0)) * time.Second
	return lease.RenewTime != nil && now.Sub(lease.RenewTime.Time) < lasts+leaseSlack
}
