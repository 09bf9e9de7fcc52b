package installation

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/internal/version"
	"github.com/rollout-gate/rollout-gate/manifests"
	"github.com/rollout-gate/rollout-gate/pkg/cleanup"
)

// CheckPrerequisites names all that a management cluster lacks.
func CheckPrerequisites(mapper meta.RESTMapper) error {
	var missing []string
	for _, needed := range []struct {
		kind schema.GroupVersionKind
		what string
	}{
		{clusterv1.GroupVersion.WithKind("Machine"), "Cluster API v1.11 or later"},
		{CertificateKind, "cert-manager"},
	} {
		_, err := mapper.RESTMapping(needed.kind.GroupKind(), needed.kind.Version)
		if meta.IsNoMatchError(err) {
			missing = append(missing, fmt.Sprintf("%s (%s isn't served)", needed.what, needed.kind.GroupVersion()))
		} else if err != nil {
			return err
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf(`this cluster lacks %s; "clusterctl init" sets up a management cluster with all that is needed`, strings.Join(missing, " and "))
	}
	return nil
}

// CheckReplaceable refuses to install over what another tool looks after, or beside it.
func CheckReplaceable(ctx context.Context, c client.Reader) error {
	if other, err := furtherServer(ctx, c); err != nil {
		return err
	} else if other != "" {
		return fmt.Errorf("%s is another rollout-gate server, and shards share their CRDs: upgrade them together, the way they were installed", other)
	}
	deployment, err := Deployment(ctx, c)
	switch tool := ToolOf(ctx, c); {
	case tool.Clusterctl:
		return errors.New(`rollout-gate was installed as a Cluster API provider: upgrade it with "clusterctl upgrade", or uninstall it first`)
	case tool.HelmRelease != "":
		return fmt.Errorf(`rollout-gate was installed as the Helm release %s: upgrade it with "helm upgrade", or uninstall it first`, tool.HelmRelease)
	case err != nil:
		return client.IgnoreNotFound(err)
	case deployment.Namespace != manifests.Namespace:
		return fmt.Errorf("rollout-gate runs in namespace %s, not %s: upgrade it the way it was installed, or uninstall it first", deployment.Namespace, manifests.Namespace)
	}
	return nil
}

// NewerThan returns the version of the installed CRDs if it is later than the given one, or else "".
// Older CRDs would drop the fields that they don't know from every stored gate.
func NewerThan(ctx context.Context, c client.Reader, ours string) (string, error) {
	crd := named(crdKind, "", gatesCRD)
	if err := c.Get(ctx, client.ObjectKeyFromObject(crd), crd); apierrors.IsNotFound(err) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	if installed := manifests.VersionOf(crd.GetLabels()); version.Later(installed, ours) {
		return installed, nil
	}
	return "", nil
}

// furtherServer returns the name of the webhook configuration of another server, such as a shard, or "".
func furtherServer(ctx context.Context, c client.Reader) (string, error) {
	guards, err := cleanup.Guards(ctx, c)
	for _, configuration := range guards {
		if configuration.Name != manifests.Name && !wasInstalled(&configuration) {
			return configuration.Name, nil
		}
	}
	return "", err
}
