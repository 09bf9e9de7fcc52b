package addons

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/internal/names"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

const maxObjects = 100

// podSpecs says where the kinds that run Pods have their Pod's spec.
var podSpecs = map[schema.GroupKind][]string{
	{Kind: "Pod"}:                        {"spec"},
	{Group: "apps", Kind: "DaemonSet"}:   {"spec", "template", "spec"},
	{Group: "apps", Kind: "Deployment"}:  {"spec", "template", "spec"},
	{Group: "apps", Kind: "ReplicaSet"}:  {"spec", "template", "spec"},
	{Group: "apps", Kind: "StatefulSet"}: {"spec", "template", "spec"},
	{Group: "batch", Kind: "Job"}:        {"spec", "template", "spec"},
	{Group: "batch", Kind: "CronJob"}:    {"spec", "jobTemplate", "spec", "template", "spec"},
}

// Renderer renders add-ons for one Cluster.
type Renderer struct {
	Cluster *clusterv1.Cluster
	// Namespaced reports whether the workload cluster keeps a kind's objects in namespaces.
	Namespaced func(schema.GroupVersionKind) (bool, error)
}

// Render returns an add-on's objects for a version, in the order in which to apply them.
func (r Renderer) Render(addon v1alpha1.Addon, manifests []Manifest, version string) ([]*Object, error) {
	if !isVersion(version) {
		return nil, fmt.Errorf("%q isn't a Kubernetes version such as v1.34.0", version)
	}
	values := variables(addon, r.Cluster, version)
	var objects []*Object
	for _, manifest := range manifests {
		text, err := substitute(manifest.Text, values)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", manifest.Source, err)
		}
		decoded, err := decode(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", manifest.Source, err)
		}
		if len(objects)+len(decoded) > maxObjects {
			return nil, fmt.Errorf("its manifests have more than %d objects", maxObjects)
		}
		for _, each := range decoded {
			object := &Object{Unstructured: each}
			if err := r.prepare(object, addon.Name, version); err != nil {
				return nil, fmt.Errorf("%s: %w", object.Ref(), err)
			}
			if slices.ContainsFunc(objects, func(o *Object) bool { return o.Ref() == object.Ref() }) {
				return nil, fmt.Errorf("its manifests have %s twice", object.Ref())
			}
			objects = append(objects, object)
		}
	}
	if len(objects) == 0 {
		return nil, errors.New("its manifests have no object")
	}
	slices.SortStableFunc(objects, func(a, b *Object) int { return applyOrder(a.Ref()) - applyOrder(b.Ref()) })
	return objects, nil
}

// applyOrder puts Namespaces first, and the kinds that run Pods last, since those use the others.
func applyOrder(ref Ref) int {
	switch {
	case ref.IsNamespace():
		return 0
	case podSpecs[ref.GroupKind()] == nil:
		return 1
	default:
		return 2
	}
}

// prepare sets an object's namespace, restricts its Pods to its version's Nodes, and marks it as ours.
func (r Renderer) prepare(object *Object, addon, version string) error {
	namespaced, err := r.Namespaced(object.GroupVersionKind())
	if err != nil {
		return err
	}
	if namespaced {
		object.SetNamespace(cmp.Or(object.GetNamespace(), metav1.NamespaceDefault))
	} else {
		object.SetNamespace("")
	}
	ref := object.Ref()
	// client-go refuses such names before it sends a request. Its error would look like an unreachable cluster.
	if why := slices.Concat(content.IsPathSegmentName(ref.Name), content.IsPathSegmentName(ref.Namespace)); len(why) > 0 {
		return fmt.Errorf("its name and namespace %s", why[0])
	}
	ttl, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "ttlSecondsAfterFinished")
	if ttl != nil && ref.GroupKind() == (schema.GroupKind{Group: "batch", Kind: "Job"}) {
		return errors.New("leave out ttlSecondsAfterFinished: the Job would be created and run again each time that it expires")
	}
	labels := map[string]string{v1alpha1.AddonLabel: addon}
	annotations := map[string]string{v1alpha1.AddonObjectAnnotation: ref.String()}
	base, podSpec := withoutVersion(ref.Name, version), podSpecs[ref.GroupKind()]
	switch {
	case base != ref.Name || withoutVersion(ref.Namespace, version) != ref.Namespace:
		labels[v1alpha1.AddonVersionLabel], annotations[v1alpha1.AddonBaseNameAnnotation] = names.VersionLabel(version), base
	case podSpec != nil:
		return errors.New("each version needs its own, so put ${KUBERNETES_VERSION_NAME} in its name")
	}
	if podSpec != nil {
		if err := selectNodes(object, slices.Concat(podSpec, []string{"nodeSelector"}), names.VersionLabel(version)); err != nil {
			return err
		}
	}
	if err := errors.Join(addTo(object, labels, "metadata", "labels"), addTo(object, annotations, "metadata", "annotations")); err != nil {
		return err
	}
	text, err := object.MarshalJSON()
	if err != nil {
		return err
	}
	return addTo(object, map[string]string{v1alpha1.AddonDigestAnnotation: fmt.Sprintf("%.8x", sha256.Sum256(text))}, "metadata", "annotations")
}

// withoutVersion turns kube-proxy-v1-34-0 and kube-proxy-v1.34.0 into kube-proxy.
func withoutVersion(name, version string) string {
	for _, form := range []string{versionName(version), version} {
		if before, after, found := strings.Cut(name, form); found {
			return strings.Trim(strings.TrimRight(before, "-.")+after, "-.")
		}
	}
	return name
}

func selectNodes(object *Object, nodeSelector []string, label string) error {
	given, _, _ := unstructured.NestedString(object.Object, append(nodeSelector, v1alpha1.NodeVersionLabel)...)
	if given != "" && given != label {
		return fmt.Errorf("its nodeSelector is for %s, not %s: leave that out, or use ${KUBERNETES_VERSION_LABEL}", given, label)
	}
	return addTo(object, map[string]string{v1alpha1.NodeVersionLabel: label}, nodeSelector...)
}

// addTo adds to a map of strings. Unstructured's own setters would silently drop a map that contains a number.
func addTo(object *Object, entries map[string]string, fields ...string) error {
	if value, _, _ := unstructured.NestedFieldNoCopy(object.Object, fields...); value == nil {
		unstructured.RemoveNestedField(object.Object, fields...)
	}
	if _, _, err := unstructured.NestedStringMap(object.Object, fields...); err != nil {
		return fmt.Errorf("%s must be a map of strings", strings.Join(fields, "."))
	}
	for key, value := range entries {
		if err := unstructured.SetNestedField(object.Object, value, append(fields, key)...); err != nil {
			return err
		}
	}
	return nil
}
