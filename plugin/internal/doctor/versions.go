package doctor

import (
	"context"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/internal/version"
	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/manifests"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

const upgradePlugin = "Install the plugin of the server's release."

// newestClusterAPI is the minor release in go.mod, which the lab runs.
var newestClusterAPI = utilversion.MajorMinor(1, 14)

var providerKind = schema.GroupVersionKind{Group: "clusterctl.cluster.x-k8s.io", Version: "v1alpha3", Kind: "Provider"}

// provider is an entry of clusterctl's inventory.
type provider struct {
	Type    string `json:"type"`
	Version string `json:"version"`
}

func (e *exam) clusterAPI(ctx context.Context) []Finding {
	if meta.IsNoMatchError(e.fleet.err) {
		return []Finding{problem("%s doesn't serve %s.", e.c.Host, clusterv1.GroupVersion).
			fix("Point kubectl at the management cluster, or upgrade Cluster API to v1.11 or later.")}
	}
	providers, err := list[provider](ctx, e.c, providerKind)
	if err != nil {
		return []Finding{ok("It serves v1beta2, so it is v1.11 or later."), e.unread("clusterctl's Providers, which tell its release", err)}
	}
	for _, p := range providers {
		switch release, err := utilversion.ParseGeneric(p.Version); {
		case p.Type != "CoreProvider" || err != nil:
		case utilversion.MajorMinor(release.Major(), release.Minor()).GreaterThan(newestClusterAPI):
			return []Finding{warning("Cluster API %s is newer than v%s, which rollout-gate %s was tested with.", p.Version, newestClusterAPI, e.Version).
				fix("Upgrade rollout-gate, or watch a rollout on a test Cluster first.")}
		default:
			return []Finding{ok("It is %s, and serves v1beta2.", p.Version)}
		}
	}
	return []Finding{ok("It serves v1beta2, so it is v1.11 or later. Its exact version is unknown.")}
}

// serverVersion is what the server says, or else what its Deployment is labelled with, or empty.
func (e *exam) serverVersion() string {
	if e.probe.err != nil && e.deployment.err == nil {
		return manifests.VersionOf(e.deployment.value.Labels)
	}
	return e.probe.value
}

func (e *exam) versions(ctx context.Context) []Finding {
	var findings []Finding
	server := e.serverVersion()
	switch skew := warning("The plugin is %s, and the server %s.", e.Version, server); {
	case server == "":
		findings = append(findings, notChecked("Neither the webhook nor a Deployment tells the server's version."))
	case version.Later(e.Version, server):
		findings = append(findings, skew.reinstall("Their decisions may differ. Upgrade the server:"))
	case server != e.Version:
		findings = append(findings, skew.fix("Their decisions may differ. "+upgradePlugin))
	}
	for _, crd := range shipped[apiextensionsv1.CustomResourceDefinition](e, "CustomResourceDefinition") {
		findings = append(findings, e.crd(ctx, crd, server)...)
	}
	return orElse(slices.CompactFunc(findings, sameMessage), ok("The plugin and the server are %s, and the CRDs match that version.", e.Version))
}

// crd compares fields, since not every way to install labels a CRD with its version.
func (e *exam) crd(ctx context.Context, shipped apiextensionsv1.CustomResourceDefinition, server string) []Finding {
	installed, err := get[apiextensionsv1.CustomResourceDefinition](ctx, e.c, shipped.GroupVersionKind(), client.ObjectKey{Name: shipped.Name})
	if apierrors.IsNotFound(err) {
		return []Finding{problem("There is no CRD %s.", shipped.Name).reinstall("Install it again:")}
	}
	if err != nil {
		return []Finding{e.unread("the CRDs", err)}
	}

	known, served := schemaOf(shipped), schemaOf(installed)
	switch missing, unknown := onlyIn(known, served, ""), onlyIn(served, known, ""); {
	case len(missing) > 0 && server == e.Version:
		return []Finding{problem("CRD %s is older than the server, so the API server drops or refuses %s.", shipped.Name, wording.Some(missing)).reinstall("Bring it up to date:")}
	case len(missing) > 0:
		return []Finding{warning("CRD %s is older than the plugin, and lacks %s.", shipped.Name, wording.Some(missing)).reinstall("Bring the install up to date:")}
	case len(unknown) > 0:
		return []Finding{warning("CRD %s is newer than the plugin, which ignores %s.", shipped.Name, wording.Some(unknown)).fix(upgradePlugin)}
	}
	return nil
}

func schemaOf(crd apiextensionsv1.CustomResourceDefinition) apiextensionsv1.JSONSchemaProps {
	for _, v := range crd.Spec.Versions {
		if v.Name == v1alpha1.GroupVersion.Version && v.Schema != nil && v.Schema.OpenAPIV3Schema != nil {
			return *v.Schema.OpenAPIV3Schema
		}
	}
	return apiextensionsv1.JSONSchemaProps{}
}

// onlyIn names the outermost fields that one schema has and the other lacks.
func onlyIn(one, other apiextensionsv1.JSONSchemaProps, prefix string) []string {
	var paths []string
	for name, field := range fieldsOf(one) {
		if counterpart, found := fieldsOf(other)[name]; found {
			paths = append(paths, onlyIn(field, counterpart, prefix+name+".")...)
		} else {
			paths = append(paths, prefix+name)
		}
	}
	slices.Sort(paths)
	return paths
}

// fieldsOf returns the fields of an object, or those of a list's items.
func fieldsOf(schema apiextensionsv1.JSONSchemaProps) map[string]apiextensionsv1.JSONSchemaProps {
	if schema.Items != nil && schema.Items.Schema != nil {
		return schema.Items.Schema.Properties
	}
	return schema.Properties
}
