package server

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/internal/kubeconfig"
)

// inlineKubeconfigs reads kubeconfig Secrets, and refuses one that names a file or a program.
type inlineKubeconfigs struct{ client.Reader }

func (k inlineKubeconfigs) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	if err := k.Reader.Get(ctx, key, object, options...); err != nil {
		return err
	}
	if s, ok := object.(*corev1.Secret); ok {
		if _, err := kubeconfig.LoadInline(s.Data[secret.KubeconfigDataName]); err != nil {
			return fmt.Errorf("refusing the kubeconfig in Secret %s: %w", key, err)
		}
	}
	return nil
}
