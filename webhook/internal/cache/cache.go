// Package cache sets up the controllers' cache of the management cluster: trimmed to what is read, and indexed by Cluster.
package cache

import (
	"context"
	"fmt"

	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/webhook/internal/scope"
)

// Configure sets the cache and the cached client in a manager's options.
func Configure(options *ctrl.Options, namespace string) {
	options.Cache.DefaultTransform = trim
	if namespace != "" {
		options.Cache.DefaultNamespaces = map[string]ctrlcache.Config{namespace: {}}
	}
	options.NewClient = func(config *rest.Config, options client.Options) (client.Client, error) {
		built, err := client.New(config, options)
		return indexed{built}, err
	}
}

// Setup adds the index by Cluster to a manager that was made with Configure.
func Setup(ctx context.Context, mgr ctrl.Manager) error {
	owners, err := scope.OwnerKinds(mgr.GetRESTMapper())
	if err != nil {
		return err
	}
	for _, kind := range append(owners, &clusterv1.Machine{}, &v1alpha1.MachineRollout{}, &v1alpha1.RolloutGate{}) {
		if err := mgr.GetFieldIndexer().IndexField(ctx, kind, clusterField, clusterOf); err != nil {
			return fmt.Errorf("watching the management cluster: %w", err)
		}
	}
	return nil
}
