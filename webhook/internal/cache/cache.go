// Package cache is the server's cache of the management cluster: trimmed to what is read,
// indexed by Cluster, and aware of whether its watches are open.
package cache

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/webhook/internal/scope"
)

// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get;list;watch

// Cache lets the webhooks read a manager's cache. The zero Cache shows nothing.
type Cache struct {
	reader  client.Reader
	watches watches
}

// Configure gives a manager that is yet to be made its cache and its cached client.
func (c *Cache) Configure(options *ctrl.Options, namespace string) {
	options.Cache.DefaultTransform, options.Cache.NewInformer = trim, c.watches.newInformer
	if namespace != "" {
		options.Cache.DefaultNamespaces = map[string]ctrlcache.Config{namespace: {}}
	}
	options.NewClient = func(config *rest.Config, options client.Options) (client.Client, error) {
		built, err := client.New(config, options)
		return indexed{built}, err
	}
}

// Setup has every replica watch what the webhooks read, not only the leader.
func (c *Cache) Setup(ctx context.Context, mgr ctrl.Manager) error {
	owners, err := scope.OwnerKinds(mgr.GetRESTMapper())
	if err != nil {
		return err
	}
	var errs []error
	for _, kind := range append(owners, &clusterv1.Machine{}, &v1alpha1.MachineRollout{}, &v1alpha1.RolloutGate{}) {
		errs = append(errs, mgr.GetFieldIndexer().IndexField(ctx, kind, clusterField, clusterOf))
	}
	for _, kind := range []client.Object{&clusterv1.Cluster{}, namespaceMetadata()} {
		_, err := mgr.GetCache().GetInformer(ctx, kind)
		errs = append(errs, err)
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("watching the management cluster: %w", err)
	}
	c.reader = uncopied{mgr.GetClient()}
	return nil
}

// Cluster returns a Cluster as the cache shows it. It is false if the cache doesn't show it, or
// may be far behind, or if the Cluster's namespace is deleting. Its maps and lists are the cache's own, and only to be read.
func (c *Cache) Cluster(ctx context.Context, key client.ObjectKey) (*inventory.Cluster, bool) {
	if c.reader == nil || !c.watches.allOpenAt(time.Now()) {
		return nil, false
	}
	namespace := namespaceMetadata()
	if err := c.reader.Get(ctx, client.ObjectKey{Name: key.Namespace}, namespace); err != nil || namespace.DeletionTimestamp != nil {
		return nil, false
	}
	fleet, err := inventory.Get(ctx, c.reader, key)
	if err != nil {
		return nil, false
	}
	return fleet.Clusters[0], true
}

func namespaceMetadata() *metav1.PartialObjectMetadata {
	namespace := &metav1.PartialObjectMetadata{}
	namespace.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Namespace"))
	return namespace
}

// uncopied spares the webhooks a deep copy of a whole Cluster for each request.
type uncopied struct{ client.Reader }

func (u uncopied) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	return u.Reader.Get(ctx, key, object, append(slices.Clip(options), client.UnsafeDisableDeepCopy)...)
}

func (u uncopied) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	return u.Reader.List(ctx, list, append(slices.Clip(options), client.UnsafeDisableDeepCopy)...)
}
