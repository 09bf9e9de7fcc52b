package addonsync

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/addons"
)

const rosterEntry = "objects.json"

var rosterKey = client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "rollout-gate-addons"}

// storedRoster is a workload cluster's roster, and its ConfigMap, which may not exist yet.
type storedRoster struct {
	configMap *corev1.ConfigMap
	roster    addons.Roster
}

func (w *workload) readRoster(ctx context.Context) (*storedRoster, error) {
	stored := &storedRoster{configMap: &corev1.ConfigMap{}}
	switch err := w.call(func() error { return w.client.Get(ctx, rosterKey, stored.configMap) }); {
	case apierrors.IsNotFound(err):
		stored.configMap.Namespace, stored.configMap.Name = rosterKey.Namespace, rosterKey.Name
	case w.down != nil:
		return nil, w.down
	case err != nil:
		return nil, fmt.Errorf("reading ConfigMap %s: %w", rosterKey, err)
	case json.Unmarshal([]byte(stored.configMap.Data[rosterEntry]), &stored.roster) != nil:
		return nil, fmt.Errorf("the workload cluster's ConfigMap %s isn't a list of our objects: delete it to start a new one", rosterKey)
	}
	return stored, nil
}

func (w *workload) writeRoster(ctx context.Context, stored *storedRoster, roster addons.Roster) error {
	if equality.Semantic.DeepEqual(roster, stored.roster) {
		return nil
	}
	text, err := json.MarshalIndent(roster, "", " ")
	if err != nil {
		return err
	}
	stored.configMap.Data = map[string]string{rosterEntry: string(text)}
	if err := w.call(func() error {
		if stored.configMap.ResourceVersion == "" {
			return w.client.Create(ctx, stored.configMap, fieldOwner)
		}
		return w.client.Update(ctx, stored.configMap, fieldOwner)
	}); err != nil {
		return fmt.Errorf("writing ConfigMap %s: %w", rosterKey, err)
	}
	stored.roster = roster
	return nil
}
