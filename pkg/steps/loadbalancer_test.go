package steps

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

const (
	unreconciled = "False lb: Service shop/web hasn't been reconciled since the Node became eligible"
	cloudRefused = "False lb: Service shop/web failed to be reconciled: quota exceeded"
)

func balanced(edits ...func(*corev1.Service)) *corev1.Service {
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "1", Labels: map[string]string{"app": "web"}}}
	service.Spec.Type, service.Status.LoadBalancer.Ingress = corev1.ServiceTypeLoadBalancer, []corev1.LoadBalancerIngress{{Hostname: "lb"}}
	for _, edit := range edits {
		edit(service)
	}
	return service
}

func recorded(reason string, age time.Duration) *corev1.Event {
	return &corev1.Event{
		InvolvedObject: corev1.ObjectReference{Kind: "Service", Namespace: "shop", Name: "web", UID: "1"},
		Reason:         reason, FirstTimestamp: ago(time.Hour), LastTimestamp: ago(age),
		Message: map[string]string{
			"UpdateLoadBalancerFailed": "(combined from similar events): Error updating load balancer with new hosts [a b] [node names limited, total number of nodes: 2], error: quota exceeded",
			"SyncLoadBalancerFailed":   "Error syncing load balancer: failed to ensure load balancer: quota exceeded",
		}[reason],
	}
}

// balancerScene has a Node that is a minute old.
func balancerScene(t *testing.T, fields string, service *corev1.Service) *scene {
	t.Helper()
	s := newScene(t, "afterCreate: [{name: lb, loadBalancer: {"+fields+"}}]", service)
	s.editNode(func(node *corev1.Node) { node.CreationTimestamp = ago(time.Minute) })
	s.target.Machine.CreationTimestamp = ago(5 * time.Minute)
	s.setEvents()
	return s
}

// setEvents replaces the Events with these, written in this order. Their names sort the other way.
func (s *scene) setEvents(events ...*corev1.Event) {
	s.setCloud([]client.Object{leaseOf("cloud-controller-manager", s.clock.Now())}, events...)
}

func leaseOf(name string, renewed time.Time) *coordinationv1.Lease {
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: name},
		Spec:       coordinationv1.LeaseSpec{RenewTime: &metav1.MicroTime{Time: renewed}, LeaseDurationSeconds: new(int32(15))},
	}
}

// setCloud is setEvents with these signs of a controller, in place of one that runs.
func (s *scene) setCloud(controller []client.Object, events ...*corev1.Event) {
	builder := fake.NewClientBuilder().WithObjects(controller...).WithIndex(&corev1.Event{}, "involvedObject.kind", func(o client.Object) []string {
		return []string{o.(*corev1.Event).InvolvedObject.Kind}
	})
	for i, event := range events {
		event.Namespace, event.Name, event.ResourceVersion = "shop", fmt.Sprint(9-i), fmt.Sprint(9+i)
		builder.WithObjects(event)
	}
	s.target.Workload.Live = builder.Build()
}

func TestLoadBalancerReadsTheServiceControllersEvents(t *testing.T) {
	type events = []*corev1.Event
	pending := func(s *corev1.Service) { s.Status.LoadBalancer.Ingress = nil }
	for name, c := range map[string]struct {
		fields  string
		service *corev1.Service
		events  events
		want    string
	}{
		"nothing yet":            {"", balanced(), nil, unreconciled},
		"only begun":             {"", balanced(), events{recorded("EnsuringLoadBalancer", 0)}, unreconciled},
		"before the Node":        {"", balanced(), events{recorded("UpdatedLoadBalancer", 61*time.Second)}, unreconciled},
		"of an earlier Service":  {"", balanced(func(s *corev1.Service) { s.UID = "2" }), events{recorded("UpdatedLoadBalancer", 0)}, unreconciled},
		"in the Node's second":   {"", balanced(), events{recorded("UpdatedLoadBalancer", time.Minute)}, "True"},
		"a failure after that":   {"", balanced(), events{recorded("UpdatedLoadBalancer", 0), recorded("UpdateLoadBalancerFailed", 0)}, cloudRefused},
		"fixed within a second":  {"", balanced(), events{recorded("UpdateLoadBalancerFailed", 0), recorded("EnsuredLoadBalancer", 0)}, "True"},
		"silent for long enough": {"maxSilence: 1m", balanced(), nil, "True"},
		"failing isn't silent":   {"maxSilence: 1m", balanced(), events{recorded("SyncLoadBalancerFailed", 10*time.Minute)}, cloudRefused},
		"a failure that is over": {"maxSilence: 1m", balanced(), events{recorded("SyncLoadBalancerFailed", 15*time.Minute)}, "True"},
		"no such Service":        {"names: [shop/other]", balanced(), nil, "True"},
		"of another type":        {"", balanced(func(s *corev1.Service) { s.Spec.Type = corev1.ServiceTypeNodePort }), nil, "True"},
		"of another controller":  {"", balanced(func(s *corev1.Service) { s.Spec.LoadBalancerClass = new("other") }), nil, "True"},
		"with no address":        {"", balanced(pending), nil, "True"},
		"named, with no address": {"names: [shop/web]", balanced(pending), nil, unreconciled},
		"selected":               {"selector: {matchLabels: {app: web}}", balanced(), nil, unreconciled},
		"not selected":           {"selector: {matchLabels: {app: db}}", balanced(), nil, "True"},
		"left out":               {"except: [shop/web]", balanced(), nil, "True"},
	} {
		t.Run(name, func(t *testing.T) {
			s := balancerScene(t, c.fields, c.service)
			s.setEvents(c.events...)
			s.want(c.want)
		})
	}
}

func TestLoadBalancerCountsFromTheMachineOnAReusedNode(t *testing.T) {
	s := balancerScene(t, "", balanced())
	s.editNode(func(node *corev1.Node) { node.CreationTimestamp = ago(24 * time.Hour) })
	s.target.Machine.CreationTimestamp = ago(time.Minute)
	s.want(unreconciled)
}

func TestLoadBalancerPassesOnSilenceOnlyWhileItsControllerRuns(t *testing.T) {
	const (
		silent  = "Unknown lb: Service shop/web has no Event for this Node, and "
		stopped = silent + "the cloud controller manager has stopped renewing Lease kube-system/cloud-controller-manager"
		absent  = silent + "no cloud controller manager is seen to run in kube-system"
	)
	deployment := func(available int32) *appsv1.Deployment {
		return &appsv1.Deployment{
			ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "hcloud-cloud-controller-manager"},
			Status:     appsv1.DeploymentStatus{AvailableReplicas: available},
		}
	}
	type objects = []client.Object
	lease := func(name string, age time.Duration) client.Object { return leaseOf(name, ago(age).Time) }
	for name, c := range map[string]struct {
		controller objects
		want       string
	}{
		"it leads":                {objects{lease("cloud-controller-manager", time.Minute)}, "True"},
		"it has died":             {objects{lease("cloud-controller-manager", 2*time.Minute)}, stopped},
		"it hangs":                {objects{lease("cloud-controller-manager", 2*time.Minute), deployment(1)}, stopped},
		"it elects no leader":     {objects{deployment(1)}, "True"},
		"and is down":             {objects{deployment(0)}, absent},
		"another controller runs": {objects{lease("kube-scheduler", 0)}, absent},
	} {
		t.Run(name, func(t *testing.T) {
			s := balancerScene(t, "maxSilence: 1m", balanced())
			s.setCloud(c.controller)
			s.want(c.want)
			s.setCloud(c.controller, recorded("UpdatedLoadBalancer", 0))
			s.want("True")
		})
	}
}

func TestLoadBalancerRegressesButOutlivesItsEvents(t *testing.T) {
	s := balancerScene(t, "", balanced())
	s.setEvents(recorded("UpdatedLoadBalancer", time.Second))
	s.want("True")
	s.setEvents(recorded("UpdatedLoadBalancer", time.Second), recorded("UpdateLoadBalancerFailed", 0))
	s.want(cloudRefused)
	s.clock.Step(time.Hour)
	s.setEvents()
	s.want("True")

	s.target.Workload.Live = s.api // It can't select Events by field.
	s.want("Unknown lb: can't read Events…")
}

func TestLoadBalancerCountsFromTheEndOfAnExclusion(t *testing.T) {
	s := balancerScene(t, "", balanced())
	exclude := func(value string) {
		s.editNode(func(node *corev1.Node) { node.Labels[corev1.LabelNodeExcludeBalancers] = value })
	}
	s.setEvents(recorded("UpdatedLoadBalancer", 30*time.Second))
	exclude("")
	s.want("True")
	exclude("false")
	s.want(unreconciled)
	s.taint("ToBeDeletedByClusterAutoscaler")
	s.want("True")
	s.taint()
	s.want(unreconciled)
	s.setEvents(recorded("UpdatedLoadBalancer", 0))
	s.want("True")
}
