package steps

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/baseline"
)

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
