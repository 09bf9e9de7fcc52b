// Package admission holds the webhooks. Cluster API deletes and creates faster than an informer sees,
// so they read the management cluster itself, but for the cases in cached.go.
package admission

import (
	"context"
	"time"

	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	"k8s.io/utils/keymutex"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rollout-gate/rollout-gate/webhook/internal/cache"
	"github.com/rollout-gate/rollout-gate/webhook/internal/scope"
)

// patience is less than the webhooks' timeoutSeconds, so that the caller hears the cause.
const patience = 9 * time.Second

// The selectors and matchConditions, which no marker can express, are in manifests/webhook.
// +kubebuilder:webhookconfiguration:mutating=true,name=rollout-gate
// +kubebuilder:webhookconfiguration:mutating=false,name=rollout-gate
// +kubebuilder:webhook:name=stamp.rollout-gate.io,path=/stamp-machine,mutating=true,failurePolicy=ignore,groups=cluster.x-k8s.io,versions=v1beta2,resources=machines,verbs=create,matchPolicy=Equivalent,sideEffects=NoneOnDryRun,timeoutSeconds=10,admissionReviewVersions=v1,serviceName=rollout-gate,serviceNamespace=rollout-gate-system
// +kubebuilder:webhook:name=guard.rollout-gate.io,path=/guard-machine,mutating=false,failurePolicy=fail,groups=cluster.x-k8s.io,versions=v1beta2,resources=machines,verbs=delete,matchPolicy=Equivalent,sideEffects=NoneOnDryRun,timeoutSeconds=10,admissionReviewVersions=v1,serviceName=rollout-gate,serviceNamespace=rollout-gate-system
// +kubebuilder:webhook:name=guard-open.rollout-gate.io,path=/audit-machine,mutating=false,failurePolicy=ignore,groups=cluster.x-k8s.io,versions=v1beta2,resources=machines,verbs=delete,matchPolicy=Equivalent,sideEffects=NoneOnDryRun,timeoutSeconds=10,admissionReviewVersions=v1,serviceName=rollout-gate,serviceNamespace=rollout-gate-system
// +kubebuilder:webhook:name=validate.rollout-gate.io,path=/validate-rolloutgate,mutating=false,failurePolicy=fail,groups=rollout-gate.io,versions=v1alpha1,resources=rolloutgates,verbs=create;update,matchPolicy=Equivalent,sideEffects=None,timeoutSeconds=10,admissionReviewVersions=v1,serviceName=rollout-gate,serviceNamespace=rollout-gate-system

// Register adds the webhooks to a server. The client must be uncached.
func Register(server webhook.Server, live client.Client, cached *cache.Cache, recorder events.EventRecorder, scope scope.Scope) {
	owners := &owners{client: live, cached: cached, locks: keymutex.NewHashed(256)}
	decoder := admission.NewDecoder(live.Scheme())
	// A recovered panic is a denial. A dropped connection lets failurePolicy Ignore do its work.
	failOpen := ptr.To(false)

	stamper := &stamper{owners, decoder, recorder, scope}
	server.Register("/stamp-machine", &admission.Webhook{Handler: stamper, RecoverPanic: failOpen})
	server.Register("/stamp-inframachine", &admission.Webhook{Handler: infraStamper{stamper}, RecoverPanic: failOpen})
	server.Register("/guard-machine", &admission.Webhook{Handler: &guard{owners, decoder, recorder, scope, true, time.Now()}})
	// It does more than audit, but the path names its metrics.
	server.Register("/audit-machine", &admission.Webhook{Handler: &guard{owners, decoder, recorder, scope, false, time.Now()}, RecoverPanic: failOpen})
	server.Register("/guard-machineset", &admission.Webhook{Handler: admission.HandlerFunc(admitLowering)})
	server.Register("/validate-rolloutgate", admission.WithValidator(live.Scheme(), placementValidator{gateValidator{}, live}))
}

// about has the context's logger name a Machine and its Cluster.
func about(ctx context.Context, machine *clusterv1.Machine) context.Context {
	return ctrl.LoggerInto(ctx, ctrl.LoggerFrom(ctx).WithValues("Cluster", klog.KRef(machine.Namespace, machine.Spec.ClusterName), "Machine", klog.KObj(machine)))
}
