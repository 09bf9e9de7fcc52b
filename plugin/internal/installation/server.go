// Package installation puts rollout-gate into a management cluster, takes it out, and tells what is there.
package installation

import (
	"context"
	"errors"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/internal/version"
	"github.com/rollout-gate/rollout-gate/manifests"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// ErrNotCalled means that the API server took a probe without asking the webhook.
var ErrNotCalled = errors.New("the API server doesn't call rollout-gate's webhook")

// Probe asks the running server for its version, through the API server's admission. It stores
// nothing, but takes the right to create RolloutGates in the namespace, which must exist.
// If the webhook can't be called, the error is the API server's, which says why.
func Probe(ctx context.Context, c client.Writer, namespace string) (string, error) {
	err := c.Create(ctx, &v1alpha1.RolloutGate{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "probe-", Annotations: map[string]string{version.ProbeAnnotation: ""}},
		Spec:       v1alpha1.RolloutGateSpec{ClusterName: "probe"},
	}, client.DryRunAll)
	if err == nil {
		return "", ErrNotCalled
	}
	if running, ok := version.InAnswer(err.Error()); ok {
		return running, nil
	}
	return "", err
}

// DeploymentKey names the server's Deployment, in whichever namespace the webhooks call.
func DeploymentKey(ctx context.Context, c client.Reader) client.ObjectKey {
	return client.ObjectKey{Namespace: serverNamespace(ctx, c), Name: manifests.Name}
}

// Deployment gets the server's Deployment.
func Deployment(ctx context.Context, c client.Reader) (*appsv1.Deployment, error) {
	deployment := &appsv1.Deployment{}
	return deployment, c.Get(ctx, DeploymentKey(ctx, c), deployment)
}

// Tool is what an install belongs to. It is zero for the plugin, kubectl and kustomize, and where there is no install.
type Tool struct {
	// HelmRelease is the name of a release in Namespace.
	HelmRelease, Namespace string
	Clusterctl             bool
}

// ToolOf reads the marks of Helm and clusterctl from the server's Deployment, or if that is gone, from its webhooks.
func ToolOf(ctx context.Context, c client.Reader) Tool {
	key := DeploymentKey(ctx, c)
	var marked client.Object = &appsv1.Deployment{}
	if c.Get(ctx, key, marked) != nil {
		marked = &admissionv1.ValidatingWebhookConfiguration{}
		if c.Get(ctx, client.ObjectKey{Name: manifests.Name}, marked) != nil {
			return Tool{}
		}
	}
	if release := marked.GetAnnotations()["meta.helm.sh/release-name"]; release != "" {
		return Tool{HelmRelease: release, Namespace: key.Namespace}
	}
	return Tool{Clusterctl: marked.GetLabels()[clusterv1.ProviderNameLabel] != ""}
}

// Container returns the server's container in its Deployment, or nil.
func Container(deployment *appsv1.Deployment) *corev1.Container {
	containers := deployment.Spec.Template.Spec.Containers
	if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == manifests.Container }); i >= 0 {
		return &containers[i]
	}
	return nil
}

// serverNamespace follows an install that clusterctl or kustomize has put into another namespace.
// The binding still tells it once an interrupted uninstall has removed the webhooks.
func serverNamespace(ctx context.Context, c client.Reader) string {
	var webhooks admissionv1.ValidatingWebhookConfiguration
	if c.Get(ctx, client.ObjectKey{Name: manifests.Name}, &webhooks) == nil {
		for _, webhook := range webhooks.Webhooks {
			if service := webhook.ClientConfig.Service; service != nil {
				return service.Namespace
			}
		}
	}
	var binding rbacv1.ClusterRoleBinding
	if c.Get(ctx, client.ObjectKey{Name: manifests.Name}, &binding) == nil {
		for _, subject := range binding.Subjects {
			if subject.Kind == rbacv1.ServiceAccountKind && subject.Name == manifests.Name {
				return subject.Namespace
			}
		}
	}
	return manifests.Namespace
}
