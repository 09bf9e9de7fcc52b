package addons

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/internal/names"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// maxVersionName leaves 31 characters for the rest of a name that has to fit a label.
const maxVersionName = 32

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// versionName is a version in a form that suits the name of any kind of object.
func versionName(version string) string {
	return names.Fit(strings.Trim(notInName.ReplaceAllString(strings.ToLower(version), "-"), "-"), "", maxVersionName)
}

func builtIn(cluster *clusterv1.Cluster, version string) map[string]string {
	return map[string]string{
		"KUBERNETES_VERSION":          version,
		"KUBERNETES_VERSION_NAME":     versionName(version),
		"KUBERNETES_VERSION_LABEL":    names.VersionLabel(version),
		"KUBERNETES_VERSION_TAG":      strings.ReplaceAll(version, "+", "_"),
		"CLUSTER_NAME":                cluster.Name,
		"NAMESPACE":                   cluster.Namespace,
		"CONTROL_PLANE_ENDPOINT_HOST": cluster.Spec.ControlPlaneEndpoint.Host,
		"CONTROL_PLANE_ENDPOINT_PORT": strconv.Itoa(int(cluster.Spec.ControlPlaneEndpoint.Port)),
	}
}

// variables returns all that an add-on's manifests may use for a version.
func variables(addon v1alpha1.Addon, cluster *clusterv1.Cluster, version string) map[string]string {
	all := map[string]string{}
	add := func(values map[string]v1alpha1.AddonValue) {
		for name, value := range values {
			all[name] = string(value)
		}
	}
	add(addon.Values)
	for _, entry := range slices.SortedFunc(slices.Values(addon.Versions), func(a, b v1alpha1.AddonVersion) int { return len(a.Version) - len(b.Version) }) {
		// v1.3 doesn't cover v1.34.0.
		if rest, ok := strings.CutPrefix(version, entry.Version); ok && (rest == "" || strings.ContainsAny(rest[:1], ".-+")) {
			add(entry.Values)
		}
	}
	maps.Copy(all, builtIn(cluster, version))
	return all
}
