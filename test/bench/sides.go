package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/test/lab/controlplane"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

// sides are users with the same rights. One's requests go through our webhooks, and the others'
// through copies of them that call the stand-in. The administrator's go through none.
type sides struct {
	ours client.Client
	// The stand-in only answers nothing's requests. For least's, it also makes the change that ours would.
	nothing, least client.Client
	standIn        *standIn
}

func (b *bench) splitWebhooks(ctx context.Context) (s sides, err error) {
	for name, into := range map[string]*client.Client{"ours": &s.ours, "nothing": &s.nothing, leastUser: &s.least} {
		if *into, err = b.user(ctx, name); err != nil {
			return s, err
		}
	}
	if s.standIn, err = startStandIn(ctx, b.lab.Client); err != nil {
		return s, err
	}
	// Each copy comes right after its original in one configuration, so all sides evaluate the same conditions.
	split := func(name string, conditions []admissionv1.MatchCondition) (copyName string, ours, others []admissionv1.MatchCondition) {
		only := func(not string) []admissionv1.MatchCondition {
			side := fmt.Sprintf("request.userInfo.username.startsWith('system:serviceaccount:%s:') && %srequest.userInfo.username.endsWith(':ours')", namespace, not)
			return append([]admissionv1.MatchCondition{{Name: "side", Expression: side}}, conditions...)
		}
		return strings.Replace(name, ".", "-copy.", 1), only(""), only("!")
	}
	mutating := &admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "rollout-gate"}}
	validating := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: mutating.ObjectMeta}
	return s, errors.Join(
		fixture.Edit(ctx, b.lab.Client, mutating, func() {
			var both []admissionv1.MutatingWebhook
			for _, ours := range mutating.Webhooks {
				other := ours
				other.ClientConfig = s.standIn.address
				other.Name, ours.MatchConditions, other.MatchConditions = split(ours.Name, ours.MatchConditions)
				both = append(both, ours, other)
			}
			mutating.Webhooks = both
		}),
		fixture.Edit(ctx, b.lab.Client, validating, func() {
			var both []admissionv1.ValidatingWebhook
			for _, ours := range validating.Webhooks {
				other := ours
				other.ClientConfig = s.standIn.address
				other.Name, ours.MatchConditions, other.MatchConditions = split(ours.Name, ours.MatchConditions)
				both = append(both, ours, other)
			}
			validating.Webhooks = both
		}),
	)
}

func (b *bench) user(ctx context.Context, name string) (client.Client, error) {
	kubeconfig, err := b.lab.NewUserWithRole(ctx, namespace, name, "cluster-admin", true)
	if err != nil {
		return nil, err
	}
	config, err := controlplane.ReadKubeconfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	return client.New(config, client.Options{Scheme: b.lab.Client.Scheme(), Mapper: b.lab.Client.RESTMapper()})
}
