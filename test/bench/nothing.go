package main

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rollout-gate/rollout-gate/test/lab/controlplane"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

// sides are two users with the same rights. One's requests go through our webhooks, and the
// other's through copies of them that do nothing. The administrator's go through neither.
type sides struct {
	ours, nothing client.Client
	// refuse is whether the copies deny.
	refuse *atomic.Bool
}

func (b *bench) splitWebhooks(ctx context.Context) (s sides, err error) {
	s.refuse = &atomic.Bool{}
	if s.ours, err = b.user(ctx, "ours"); err != nil {
		return s, err
	}
	if s.nothing, err = b.user(ctx, "nothing"); err != nil {
		return s, err
	}
	server := httptest.NewTLSServer(http.Handler(&admission.Webhook{
		Handler: admission.HandlerFunc(func(context.Context, admission.Request) admission.Response {
			return admission.ValidationResponse(!s.refuse.Load(), "")
		}),
	}))
	context.AfterFunc(ctx, server.Close)
	nowhere := admissionv1.WebhookClientConfig{URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})}
	only := func(user string, conditions []admissionv1.MatchCondition) []admissionv1.MatchCondition {
		return append([]admissionv1.MatchCondition{{Name: "side", Expression: fmt.Sprintf("request.userInfo.username.endsWith(':%s')", user)}}, conditions...)
	}

	// Each copy comes right after its original in one configuration, so both sides evaluate the same conditions.
	mutating := &admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "rollout-gate"}}
	validating := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: mutating.ObjectMeta}
	return s, errors.Join(
		fixture.Edit(ctx, b.lab.Client, mutating, func() {
			var both []admissionv1.MutatingWebhook
			for _, ours := range mutating.Webhooks {
				nothing := ours
				nothing.Name, nothing.ClientConfig = strings.Replace(ours.Name, ".", "-nothing.", 1), nowhere
				ours.MatchConditions, nothing.MatchConditions = only("ours", ours.MatchConditions), only("nothing", ours.MatchConditions)
				both = append(both, ours, nothing)
			}
			mutating.Webhooks = both
		}),
		fixture.Edit(ctx, b.lab.Client, validating, func() {
			var both []admissionv1.ValidatingWebhook
			for _, ours := range validating.Webhooks {
				nothing := ours
				nothing.Name, nothing.ClientConfig = strings.Replace(ours.Name, ".", "-nothing.", 1), nowhere
				ours.MatchConditions, nothing.MatchConditions = only("ours", ours.MatchConditions), only("nothing", ours.MatchConditions)
				both = append(both, ours, nothing)
			}
			validating.Webhooks = both
		}),
	)
}

func (b *bench) user(ctx context.Context, name string) (client.Client, error) {
	kubeconfig, err := b.lab.NewUser(ctx, namespace, name)
	if err != nil {
		return nil, err
	}
	if err := b.lab.Client.Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "bench-" + name},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: name}},
	}); err != nil {
		return nil, err
	}
	config, err := controlplane.ReadKubeconfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	return client.New(config, client.Options{Scheme: b.lab.Client.Scheme(), Mapper: b.lab.Client.RESTMapper()})
}
