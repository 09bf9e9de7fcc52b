package doctor

import (
	"context"
	"errors"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/manifests"
	"github.com/rollout-gate/rollout-gate/plugin/internal/installation"
	"github.com/rollout-gate/rollout-gate/plugin/internal/report"
)

// webhookConfiguration serves for a mutating one too, which has the same names and client configurations.
type webhookConfiguration = admissionv1.ValidatingWebhookConfiguration

// webhookSet is one of our webhook configurations.
type webhookSet struct {
	// name has its kind, for messages.
	name    string
	shipped webhookConfiguration
	read[webhookConfiguration]
}

func (e *exam) readWebhooks(ctx context.Context) []webhookSet {
	var all []webhookSet
	for _, want := range slices.Concat(shipped[webhookConfiguration](e, "MutatingWebhookConfiguration"), shipped[webhookConfiguration](e, "ValidatingWebhookConfiguration")) {
		have := readOf(get[webhookConfiguration](ctx, e.c, want.GroupVersionKind(), client.ObjectKey{Name: want.Name}))
		all = append(all, webhookSet{want.Kind + " " + want.Name, want, have})
	}
	return all
}

func (e *exam) install(context.Context) []Finding {
	if e.hasCRDs() && !e.installed() {
		return []Finding{problem("rollout-gate is uninstalled, so no rollout is held. Its CRDs and your gates are still there.").reinstall("If you didn't intend that, install it again:")}
	}
	if !e.installed() {
		return []Finding{problem("rollout-gate isn't installed in this management cluster, so no rollout is held.").reinstall("Install it:")}
	}
	var findings []Finding
	for _, set := range e.webhooks {
		var missing []string
		for _, wanted := range set.shipped.Webhooks {
			if !slices.ContainsFunc(set.value.Webhooks, func(w admissionv1.ValidatingWebhook) bool { return w.Name == wanted.Name }) {
				missing = append(missing, wanted.Name)
			}
		}
		switch {
		case apierrors.IsNotFound(set.err):
			findings = append(findings, problem("There is no %s, so the API server doesn't ask rollout-gate.", set.name).reinstall("Install it again:"))
		case set.err != nil:
			findings = append(findings, e.unread("the webhook configurations", set.err))
		case len(missing) > 0:
			findings = append(findings, problem("%s lacks %s.", set.name, wording.Some(missing)).reinstall("Bring the install up to date:"))
		}
	}
	return orElse(slices.CompactFunc(findings, sameMessage), ok("The CRDs and the webhook configurations are there."))
}

func sameMessage(a, b Finding) bool { return a.Message == b.Message }

// unanswered returns why the API server couldn't call our webhook, if that is what the probe showed.
func (e *exam) unanswered() (string, bool) {
	if !apierrors.IsInternalError(e.probe.err) {
		return "", false
	}
	_, cause, found := strings.Cut(e.probe.err.Error(), `rollout-gate.io": `)
	return strings.TrimPrefix(cause, "failed to call webhook: "), found
}

func (e *exam) serverNamespace() string {
	if e.deployment.err == nil {
		return e.deployment.value.Namespace
	}
	return manifests.Namespace
}

func (e *exam) server(context.Context) []Finding {
	pods := []string{"kubectl", "describe", "pods", "-n", e.serverNamespace(), "-l", "app.kubernetes.io/name=" + manifests.Name}
	log := []string{"kubectl", "logs", "-n", e.serverNamespace(), "deployment/" + manifests.Name}
	const meanwhile = " Until it is back, no step runs and gated rollouts wait."

	var findings []Finding
	cause, down := e.unanswered()
	switch {
	case down && distrusts(cause):
		findings = append(findings, problem("The API server can't call the webhook, because of a certificate problem."+meanwhile).fix("See the Certificate check."))
	case down && apierrors.IsNotFound(e.deployment.err):
		findings = append(findings, problem("The server is down, and has no Deployment: %s"+meanwhile, sentence(cause)).reinstall("Start it again, or install it:"))
	case down:
		findings = append(findings, problem("The server is down, or the API server can't reach it: %s"+meanwhile, sentence(cause)).
			fix("If its Pods are Ready, let the API server through to their port 9443. To see them:", pods...))
	case errors.Is(e.probe.err, installation.ErrNotCalled):
		findings = append(findings, problem("The API server accepts a gate with no answer from the webhook. Either it doesn't call the webhook, or rollout-gate's server is too old to answer.").
			reinstall("Restore the webhooks, and bring the server up to date:"))
	case apierrors.IsForbidden(e.probe.err) && strings.Contains(e.probe.err.Error(), "cannot create"):
		findings = append(findings, notChecked("Testing the webhook needs a dry run of a RolloutGate, and you may not create RolloutGates in namespace %s.", e.probeNamespace()))
	case e.probe.err != nil:
		findings = append(findings, notChecked("The dry run that tests the webhook failed before it reached the webhook: %s", sentence(e.c.Explain(e.probe.err).Error())))
	}

	if down && slices.ContainsFunc(e.webhooks, goesInAnUpgrade) {
		findings = append(findings, warning(`While the server is down, "clusterctl upgrade" deletes the webhooks, and nothing is held until the new server runs.`).
			fix("Before such an upgrade, make clusterctl keep them:", "kubectl", "label", "validatingwebhookconfiguration", manifests.Name, clusterctlLabel+"-"))
	}

	if e.deployment.err == nil {
		d := e.deployment.value
		switch have, want := d.Status.AvailableReplicas, ptr.Deref(d.Spec.Replicas, 1); {
		case want == 0 && e.probe.err != nil:
			findings = append(findings, problem("Deployment %s/%s is scaled to zero.", d.Namespace, d.Name).
				fix("Scale it up:", "kubectl", "scale", "-n", d.Namespace, "deployment/"+d.Name, "--replicas=2"))
		case have == 0 && e.probe.err != nil:
			findings = append(findings, problem("Deployment %s/%s has no available Pod.%s", d.Namespace, d.Name, troubleOf(d)).fix("See why:", pods...))
		case have < want:
			findings = append(findings, warning("Deployment %s/%s has %d of %d Pods available.%s", d.Namespace, d.Name, have, want, troubleOf(d)).fix("See why:", pods...))
		}
	}
	// Every replica answers the webhook, also while none leads or the controllers are stuck.
	if e.status.Server.State == report.ServerBehind && !down {
		behind := warning("%s", e.status.Server.Message)
		switch {
		case e.probe.err == nil:
			behind.Message = "The webhook answers, but the controllers are behind. " + behind.Message
		case e.deployment.err != nil:
			behind.Result = Problem // It is the only evidence that this user gets.
		}
		findings = append(findings, behind.fix("If that lasts, read the server's log:", log...))
	}
	return orElse(findings, ok("The webhook answers the API server.%s", e.allowedURLs()))
}

// allowedURLs is a sentence after a space, or nothing if no URL is known to be allowed.
func (e *exam) allowedURLs() string {
	if e.deployment.err != nil || installation.Container(e.deployment.value) == nil {
		return ""
	}
	urls, _ := installation.SplitArgs(installation.Container(e.deployment.value).Args)
	if len(urls) == 0 {
		return ""
	}
	return " Steps may call " + strings.Join(urls, ", ")
}

// clusterctlLabel marks what clusterctl deletes in an upgrade. A server that runs takes it off its webhooks in time.
const clusterctlLabel = "clusterctl.cluster.x-k8s.io"

func goesInAnUpgrade(set webhookSet) bool {
	return metav1.HasLabel(set.value.ObjectMeta, clusterctlLabel) && slices.ContainsFunc(set.value.Webhooks, isGuard)
}

// troubleOf returns what a Deployment's conditions blame, such as a quota, after a space.
func troubleOf(d *appsv1.Deployment) string {
	for _, c := range d.Status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			return " " + sentence(c.Message)
		}
	}
	return ""
}
