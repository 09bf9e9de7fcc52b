package doctor

import (
	"context"
	"errors"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/manifests"
	"github.com/rollout-gate/rollout-gate/pkg/cleanup"
	"github.com/rollout-gate/rollout-gate/plugin/internal/installation"
)

// serverGone is true after "kubectl delete" or "clusterctl delete". A server may run with no Deployment,
// so its webhook must be missing or silent too. A probe that the user may not send shows neither.
func (e *exam) serverGone() bool {
	_, silent := e.unanswered()
	uncalled := errors.Is(e.probe.err, installation.ErrNotCalled) || slices.ContainsFunc(e.webhooks, func(set webhookSet) bool { return apierrors.IsNotFound(set.err) })
	return !e.installed() || apierrors.IsNotFound(e.deployment.err) && (silent || uncalled && e.probe.err != nil)
}

// leftovers finds what uninstall would have removed.
func (e *exam) leftovers(ctx context.Context) []Finding {
	var findings []Finding
	for _, set := range e.webhooks {
		if set.err == nil && slices.ContainsFunc(set.value.Webhooks, isGuard) {
			findings = append(findings, problem("The server is gone, but %s is still there. Rollouts wait for it, also those with no gate.", set.name))
		}
	}
	// "clusterctl delete" leaves the binding. A user who may not read it can't remove it either.
	if e.c.Get(ctx, client.ObjectKey{Name: manifests.Name}, &rbacv1.ClusterRoleBinding{}) == nil {
		findings = append(findings, warning("The server is gone, but ClusterRoleBinding %s is still there. Whoever creates its ServiceAccount can read every Secret.", manifests.Name))
	}
	left, err := cleanup.Find(ctx, e.c, e.Scope.Namespace)
	var harmless []Finding
	for _, l := range left {
		if l.Harm != "" {
			findings = append(findings, problem("rollout-gate has left %s on %s. %s", l.Name, wording.Some(l.Objects), l.Harm))
		} else {
			harmless = append(harmless, warning("rollout-gate has left %s on %s.", l.Name, wording.Count(len(l.Objects), "object")))
		}
	}
	if len(findings) == 0 {
		findings = harmless
	}
	for i, f := range findings {
		findings[i] = f.fix("If rollout-gate is removed for good, clear what is left. Held rollouts then go on unchecked:", "kubectl", "rollout-gate", "uninstall")
	}
	findings = append(e.losses(ctx), findings...)
	if err != nil {
		return append(findings, e.unread("the objects that the server stamps", err))
	}
	if e.Scope.Namespace != "" {
		return orElse(findings, ok("No server has left anything in namespace %s. -A looks in every namespace.", e.Scope.Namespace))
	}
	return orElse(findings, ok("No server has left anything behind."))
}

// losses finds what new Nodes lack without the server. No uninstall clears that.
func (e *exam) losses(ctx context.Context) []Finding {
	losses, err := cleanup.FindLosses(ctx, e.c)
	if err != nil {
		return []Finding{e.unread("the gates of every namespace, for what new Nodes will lack", err)}
	}
	var findings []Finding
	if losses.Addons != "" {
		findings = append(findings, problem("rollout-gate is gone, and %s.", losses.Addons).fix("Install rollout-gate again. Or provide those add-ons in another way, and take them out of the gates."))
	}
	// The taints may have left the templates already, so they are no certain problem.
	if losses.Taints != "" {
		findings = append(findings, warning("rollout-gate is gone, and %s.", losses.Taints).fix("Remove those taints from the Machines' templates, and the steps from the gates."))
	}
	return findings
}

func isGuard(w admissionv1.ValidatingWebhook) bool { return w.Name == cleanup.GuardWebhook }
