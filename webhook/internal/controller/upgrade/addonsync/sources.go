package addonsync

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/addons"
)

const (
	// editInterval is how often the ConfigMaps are looked at. A watch would need the right to read them all.
	editInterval = 10 * time.Second
	// abandonAfter is how long a pass may be overdue before we assume that its Cluster is gone.
	abandonAfter = 10 * time.Minute
)

// manifests reads an add-on's ConfigMaps.
func (p *pass) manifests(ctx context.Context, addon addons.Listed) ([]addons.Manifest, error) {
	if addon.Invalid != "" {
		return nil, errors.New(addon.Invalid)
	}
	var all []addons.Manifest
	for _, source := range addon.ConfigMaps {
		key, configMap := client.ObjectKey{Namespace: p.cluster.Namespace, Name: source.Name}, &corev1.ConfigMap{}
		err := p.management.Get(ctx, key, configMap)
		if _, seen := p.configMaps[source.Name]; !seen {
			p.configMaps[source.Name] = configMap.ResourceVersion
		}
		if err != nil {
			return nil, unread(ctx, err, "ConfigMap", key)
		}
		manifests, err := addons.Manifests(configMap, source.Keys)
		if err != nil {
			return nil, err
		}
		all = append(all, manifests...)
	}
	return all, nil
}

// unread says why an object of the management cluster couldn't be read, in words that don't change from try to try.
func unread(ctx context.Context, err error, kind string, key client.ObjectKey) error {
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("%s %s doesn't exist", kind, key)
	}
	ctrl.LoggerFrom(ctx).Error(err, "Can't read what add-ons need", kind, key)
	return fmt.Errorf("%s %s can't be read, and the server's log says why", kind, key)
}

// noticeEdits wakes the Clusters whose ConfigMaps have changed. It reads each ConfigMap once, however many Clusters use it.
func (k *Keeper) noticeEdits(ctx context.Context, wake func(client.ObjectKey)) {
	current := map[client.ObjectKey]string{}
	for memoKey, stored := range k.memos.Range {
		cluster, last := memoKey.(client.ObjectKey), stored.(*memo)
		if k.clock.Since(last.due) > abandonAfter {
			k.memos.CompareAndDelete(cluster, last)
			continue
		}
		for name, read := range last.configMaps {
			key := client.ObjectKey{Namespace: cluster.Namespace, Name: name}
			if _, known := current[key]; !known {
				configMap := &corev1.ConfigMap{}
				if err := k.management.Get(ctx, key, configMap); client.IgnoreNotFound(err) != nil {
					continue // The Cluster's next pass reports it.
				}
				current[key] = configMap.ResourceVersion
			}
			if current[key] != read {
				last.edited.Store(true)
				wake(cluster)
			}
		}
	}
}
