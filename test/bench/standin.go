package main

import (
	"context"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"

	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// leastUser is the side for which the stand-in does what any webhook with our job must, and decides nothing.
const leastUser = "least"

// standIn is the webhook that ours is compared with.
type standIn struct {
	address registrationv1.WebhookClientConfig
	client  client.Client

	mu     sync.Mutex
	refuse bool
	// stamps are what our webhooks last added to an object, by whether that was a Machine.
	stamps map[bool][]jsonpatch.Operation
	// record is a copy of an owner's, which belongs to no Cluster.
	record *v1alpha1.MachineRollout
}

func startStandIn(ctx context.Context, c client.Client) (*standIn, error) {
	var records v1alpha1.MachineRolloutList
	if err := c.List(ctx, &records, client.InNamespace(namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: specimenName}); err != nil {
		return nil, err
	}
	model := records.Items[0]
	s := &standIn{client: c, stamps: map[bool][]jsonpatch.Operation{}}
	s.record = &v1alpha1.MachineRollout{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "stand-in-"}, Spec: model.Spec}
	s.record.Spec.ClusterName = nowhere
	if err := c.Create(ctx, s.record); err != nil {
		return nil, err
	}
	s.record.Status = model.Status
	if err := c.Status().Update(ctx, s.record); err != nil {
		return nil, err
	}

	server := httptest.NewUnstartedServer(&admission.Webhook{Handler: s})
	server.EnableHTTP2 = true // As ours does.
	server.StartTLS()
	context.AfterFunc(ctx, server.Close)
	s.address = registrationv1.WebhookClientConfig{URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})}
	return s, nil
}

func (s *standIn) Handle(ctx context.Context, req admission.Request) admission.Response {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.refuse || *req.DryRun || !strings.HasSuffix(req.UserInfo.Username, ":"+leastUser):
		return admission.ValidationResponse(!s.refuse, "")
	case req.Operation == admissionv1.Create:
		return admission.Patched("", s.stamps[req.Kind.Kind == "Machine"]...)
	}
	s.record.Status.Reservations = []v1alpha1.Reservation{{UID: uuid.NewUUID(), Machine: req.Name, Time: metav1.NewTime(time.Now())}}
	if err := s.client.Status().Update(ctx, s.record); err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	return admission.Allowed("")
}

func (s *standIn) refuseAll(refuse bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refuse = refuse
}

// imitate has the stand-in add to objects what our webhooks added to this one.
func (s *standIn) imitate(stamped client.Object) {
	var operations []jsonpatch.Operation
	for key, value := range stamped.GetLabels() {
		if isOurs(key) {
			operations = append(operations, jsonpatch.NewOperation("add", "/metadata/labels/"+strings.ReplaceAll(key, "/", "~1"), value))
		}
	}
	if annotations := stamped.GetAnnotations(); len(annotations) > 0 {
		operations = append(operations, jsonpatch.NewOperation("add", "/metadata/annotations", annotations))
	}
	machine, isMachine := stamped.(*clusterv1.Machine)
	if isMachine && len(machine.Spec.ReadinessGates) > 0 {
		operations = append(operations, jsonpatch.NewOperation("add", "/spec/readinessGates", machine.Spec.ReadinessGates))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stamps[isMachine] = operations
}

func isOurs(label string) bool { return strings.HasPrefix(label, "rollout-gate.") }
