// Package applier finds the tool that keeps an object's fields as its own source has them.
package applier

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/plugin/internal/change"
)

// Tool would overwrite a change that was made past it.
type Tool string

// The Tools, as a sentence names them.
const (
	Flux     Tool = "Flux"
	ArgoCD   Tool = "Argo CD"
	Helm     Tool = "Helm"
	Topology Tool = "the Cluster's topology"
)

var byFieldManager = map[string]Tool{
	"kustomize-controller":          Flux,
	"helm-controller":               Flux,
	"argocd-controller":             ArgoCD,
	"argocd-application-controller": ArgoCD,
	"helm":                          Helm,
}

// ToolOf returns the Tool that writes as a field manager, or nothing.
func ToolOf(fieldManager string) Tool { return byFieldManager[fieldManager] }

// SyncsFromGit reports whether the Tool applies a repository again and again by itself.
func (t Tool) SyncsFromGit() bool { return t == Flux || t == ArgoCD }

// Applier is a Tool, and where it has an object from.
type Applier struct {
	Tool Tool
	// Source follows "in", as in "revert it in".
	Source string
}

// Of returns what owns any of these fields of an owner, or nil. The Fields lead from the owner as it is, in the given API version.
func Of(cluster *clusterv1.Cluster, object metav1.Object, apiVersion string, fields []change.Field) *Applier {
	if _, owned := object.GetLabels()[clusterv1.ClusterTopologyOwnedLabel]; owned && cluster.Spec.Topology.IsDefined() {
		return &Applier{Topology, "spec.topology of Cluster " + cluster.Name + ", or in ClusterClass " + cluster.GetClassKey().String()}
	}
	for _, entry := range object.GetManagedFields() {
		tool := ToolOf(entry.Manager)
		if tool != "" && slices.ContainsFunc(fields, func(f change.Field) bool {
			// No manager owns a field that was removed, and another API version has other paths. Any of the spec then counts.
			if f.Added || entry.APIVersion != apiVersion {
				return owns(entry, f.Keys[:1])
			}
			return owns(entry, f.Keys)
		}) {
			return &Applier{tool, sourceOf(tool, object)}
		}
	}
	return nil
}

// fieldSet is a managed fields entry's FieldsV1. An empty one is a field that is owned as a whole.
type fieldSet map[string]fieldSet

func owns(entry metav1.ManagedFieldsEntry, keys []string) bool {
	var set fieldSet
	if entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &set) != nil {
		return false
	}
	for _, key := range keys {
		var found bool
		if set, found = set["f:"+key]; !found || len(set) == 0 {
			return found
		}
	}
	return true
}

// sourceOf reads the labels and annotations with which each Tool marks its objects.
func sourceOf(tool Tool, object metav1.Object) string {
	labels, annotations := object.GetLabels(), object.GetAnnotations()
	application, _, _ := strings.Cut(annotations["argocd.argoproj.io/tracking-id"], ":")
	application = cmp.Or(application, labels["app.kubernetes.io/instance"])
	switch {
	case tool == Flux && labels["helm.toolkit.fluxcd.io/name"] != "":
		return "the values or the chart of HelmRelease " + labels["helm.toolkit.fluxcd.io/namespace"] + "/" + labels["helm.toolkit.fluxcd.io/name"]
	case tool == Flux && labels["kustomize.toolkit.fluxcd.io/name"] != "":
		return "the source of Kustomization " + labels["kustomize.toolkit.fluxcd.io/namespace"] + "/" + labels["kustomize.toolkit.fluxcd.io/name"]
	case tool == ArgoCD && application != "":
		return "the source of Application " + application
	case tool == Helm && annotations["meta.helm.sh/release-name"] != "":
		return "the Helm release " + annotations["meta.helm.sh/release-namespace"] + "/" + annotations["meta.helm.sh/release-name"]
	case tool == Helm:
		return "its Helm release"
	default:
		return "Git"
	}
}
