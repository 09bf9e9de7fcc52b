package applier_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/yaml"

	"github.com/rollout-gate/rollout-gate/plugin/internal/applier"
	"github.com/rollout-gate/rollout-gate/plugin/internal/change"
)

func TestWhatOwnsAField(t *testing.T) {
	const flux = `labels: {kustomize.toolkit.fluxcd.io/name: fleet, kustomize.toolkit.fluxcd.io/namespace: flux-system}`
	for name, c := range map[string]struct {
		manager, marks, field, apiVersion string
		added                             bool
		want                              string
	}{
		"Flux":                          {manager: "kustomize-controller", marks: flux, field: "spec.version", want: "Flux in the source of Kustomization flux-system/fleet"},
		"within a field owned whole":    {manager: "kustomize-controller", field: "spec.ref.name", want: "Flux in Git"},
		"a field that Flux doesn't set": {manager: "kustomize-controller", marks: flux, field: "spec.rollout.after"},
		"a field that was removed":      {manager: "kustomize-controller", field: "spec.failureDomain", added: true, want: "Flux in Git"},
		"another API version":           {manager: "kustomize-controller", field: "spec.rollout.after", apiVersion: "v0", want: "Flux in Git"},
		"a person":                      {manager: "kubectl-edit", marks: flux, field: "spec.version"},
		"Argo CD": {
			manager: "argocd-controller", marks: `annotations: {argocd.argoproj.io/tracking-id: "prod:apps/Kind:fleet/a"}`, field: "spec.version",
			want: "Argo CD in the source of Application prod",
		},
		"Helm": {
			manager: "helm", marks: `annotations: {meta.helm.sh/release-name: prod, meta.helm.sh/release-namespace: fleet}`, field: "spec.version",
			want: "Helm in the Helm release fleet/prod",
		},
	} {
		var object metav1.ObjectMeta
		text := `{managedFields: [{manager: ` + c.manager + `, apiVersion: v1` + c.apiVersion + `, fieldsV1: {"f:spec": {"f:version": {}, "f:ref": {}}}}], ` + c.marks + `}`
		if err := yaml.Unmarshal([]byte(text), &object); err != nil {
			t.Fatal(err)
		}
		var got string
		if a := applier.Of(&clusterv1.Cluster{}, &object, "v1", []change.Field{{Keys: strings.Split(c.field, "."), Added: c.added}}); a != nil {
			got = fmt.Sprintf("%s in %s", a.Tool, a.Source)
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
