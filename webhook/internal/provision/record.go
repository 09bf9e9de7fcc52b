package provision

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

const recordEntry = "objects.json"

var recordKey = client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "rollout-gate-addons"}

// storedRecord is a workload cluster's record, and the ConfigMap that holds it or will.
type storedRecord struct {
	configMap *corev1.ConfigMap
	record    addons.Record
}

func (w *workload) readRecord(ctx context.Context) (*storedRecord, error) {
	stored := &storedRecord{configMap: &corev1.ConfigMap{}}
	switch err := w.call(func() error { return w.client.Get(ctx, recordKey, stored.configMap) }); {
	case apierrors.IsNotFound(err):
		stored.configMap.Namespace, stored.configMap.Name = recordKey.Namespace, recordKey.Name
	case w.down != nil:
		return nil, w.down
	case err != nil:
		return nil, fmt.Errorf("reading ConfigMap %s: %w", recordKey, err)
	case json.Unmarshal([]byte(stored.configMap.Data[recordEntry]), &stored.record) != nil:
		return nil, fmt.Errorf("the workload cluster's ConfigMap %s isn't a list of our objects: delete it to start a new one", recordKey)
	}
	return stored, nil
}

func (w *workload) writeRecord(ctx context.Context, stored *storedRecord, record addons.Record) error {
	if equality.Semantic.DeepEqual(record, stored.record) {
		return nil
	}
	text, err := json.MarshalIndent(record, "", " ")
	if err != nil {
		return err
	}
	stored.configMap.Data = map[string]string{recordEntry: string(text)}
	if err := w.call(func() error {
		if stored.configMap.ResourceVersion == "" {
			return w.client.Create(ctx, stored.configMap, fieldOwner)
		}
		return w.client.Update(ctx, stored.configMap, fieldOwner)
	}); err != nil {
		return fmt.Errorf("writing ConfigMap %s: %w", recordKey, err)
	}
	stored.record = record
	return nil
}
