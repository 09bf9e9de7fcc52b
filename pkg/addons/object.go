package addons

import (
	"path"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// Ref names an object of a workload cluster.
type Ref struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// GroupKind returns the object's kind.
func (r Ref) GroupKind() schema.GroupKind { return schema.GroupKind{Group: r.Group, Kind: r.Kind} }

// IsNamespace reports whether the object is a Namespace.
func (r Ref) IsNamespace() bool { return r.Group == "" && r.Kind == "Namespace" }

func (r Ref) String() string { return r.Kind + " " + path.Join(r.Namespace, r.Name) }

func refOf(object *unstructured.Unstructured) Ref {
	kind := object.GroupVersionKind()
	return Ref{Group: kind.Group, Kind: kind.Kind, Namespace: object.GetNamespace(), Name: object.GetName()}
}

// Ours reports whether the server made an object, and nobody has taken it over since.
func Ours(live *unstructured.Unstructured) bool {
	return live.GetLabels()[v1alpha1.AddonLabel] != "" && live.GetAnnotations()[v1alpha1.AddonObjectAnnotation] == refOf(live).String()
}

// Change is what applying an object would do.
type Change int

// The changes.
const (
	None Change = iota
	Create
	Update
)

// Object is one rendered object.
type Object struct {
	*unstructured.Unstructured
	// Change is set once the object has been compared with the cluster.
	Change Change
}

// Ref names the object.
func (o *Object) Ref() Ref { return refOf(o.Unstructured) }

// InPlace reports whether a live object has all that was rendered, the manifest's digest included.
// It may also say no because the API server spells a value differently, as it does 0.1 CPU.
func (o *Object) InPlace(live *unstructured.Unstructured) bool {
	return equality.Semantic.DeepDerivative(o.Object, live.Object)
}

func (o *Object) shared() bool { return o.GetLabels()[v1alpha1.AddonVersionLabel] == "" }

func (o *Object) digest() string { return o.GetAnnotations()[v1alpha1.AddonDigestAnnotation] }
