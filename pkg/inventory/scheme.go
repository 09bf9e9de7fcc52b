package inventory

import (
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/owner/controlplane"
)

// NewScheme returns a scheme with Kubernetes' kinds, Cluster API's and ours.
func NewScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, clusterv1.AddToScheme, v1alpha1.AddToScheme)
	for _, provider := range controlplane.Providers {
		builder = append(builder, provider.AddToScheme...)
	}
	utilruntime.Must(builder.AddToScheme(scheme))
	return scheme
}
