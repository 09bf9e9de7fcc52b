package addonsync

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/addons"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
)

const fieldOwner = client.FieldOwner("rollout-gate-addons")

// workload is a workload cluster, for one pass.
type workload struct {
	client client.Client
	// down is returned for the rest of the pass. Otherwise each object would wait for the same timeout.
	down error
	// roster is what rosterMap has. That ConfigMap may not exist yet.
	roster    addons.Roster
	rosterMap corev1.ConfigMap
}

// refusal is the API server's answer to an object.
type refusal struct {
	object addons.Ref
	cause  error
}

func (r *refusal) Error() string { return fmt.Sprintf("the cluster refuses %s: %v", r.object, r.cause) }
func (r *refusal) Unwrap() error { return r.cause }

// call makes a request unless the cluster is down, and returns an error whose words are stable.
func (w *workload) call(request func() error) error {
	if w.down != nil {
		return w.down
	}
	err := steps.Stable(request())
	if errors.Is(err, steps.ErrUnreachable) {
		w.down = err
	}
	return err
}

func (w *workload) mapping(kind schema.GroupKind, versions ...string) (mapping *meta.RESTMapping, err error) {
	err = w.call(func() error {
		mapping, err = w.client.RESTMapper().RESTMapping(kind, versions...)
		return err
	})
	return mapping, err
}

func (w *workload) namespaced(kind schema.GroupVersionKind) (bool, error) {
	mapping, err := w.mapping(kind.GroupKind(), kind.Version)
	if meta.IsNoMatchError(err) {
		return false, fmt.Errorf("the cluster doesn't serve that kind in %s", kind.GroupVersion())
	}
	return err == nil && mapping.Scope.Name() == meta.RESTScopeNameNamespace, err
}

// get returns nil if there is no such object.
func (w *workload) get(ctx context.Context, kind schema.GroupVersionKind, ref addons.Ref) (*unstructured.Unstructured, error) {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(kind)
	err := w.call(func() error {
		return w.client.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, live)
	})
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading %s: %w", ref, err)
	}
	return live, nil
}

// try finds what applying a copy would change, and whether the cluster would accept it. It writes nothing.
func (w *workload) try(ctx context.Context, c *addons.Copy) error {
	missingNamespaces := sets.New[string]()
	for _, object := range c.Objects {
		ref := object.Ref()
		live, err := w.get(ctx, object.GroupVersionKind(), ref)
		switch {
		case err != nil:
			return err
		case live == nil:
			object.Change = addons.Create
		case !addons.Ours(live):
			return fmt.Errorf("%s exists and isn't ours: leave it out of the manifests, or rename or delete it", ref)
		case live.GetDeletionTimestamp() != nil:
			return fmt.Errorf("%s is being deleted", ref)
		case object.InPlace(live):
			continue
		default:
			// With its UID, the write fails if someone has put an object of their own there meanwhile.
			object.Change = addons.Update
			object.SetUID(live.GetUID())
		}
		if missingNamespaces.Has(ref.Namespace) {
			continue
		}
		answer, err := w.send(ctx, object, client.DryRunAll)
		switch {
		case err != nil:
			return err
		case live == nil && ref.IsNamespace():
			missingNamespaces.Insert(ref.Name)
		case live != nil && equality.Semantic.DeepEqual(intent(answer), intent(live)):
			object.Change = addons.None
		}
	}
	return nil
}

// intent is an object without the fields that the cluster changes by itself.
func intent(object *unstructured.Unstructured) *unstructured.Unstructured {
	object = object.DeepCopy()
	object.SetManagedFields(nil)
	object.SetResourceVersion("")
	delete(object.Object, "status")
	return object
}

// apply writes a copy that was tried.
func (w *workload) apply(ctx context.Context, c *addons.Copy) error {
	newNamespaces := sets.New[string]()
	for _, object := range c.Objects {
		var err error
		switch ref := object.Ref(); {
		case ref.IsNamespace() && object.Change == addons.Create:
			newNamespaces.Insert(ref.Name)
			_, err = w.send(ctx, object)
		case newNamespaces.Has(ref.Namespace):
			// Nothing can be tried in a namespace until that exists.
			_, err = w.send(ctx, object, client.DryRunAll)
		}
		if err != nil {
			return err
		}
	}
	for _, object := range c.Objects {
		if ref := object.Ref(); object.Change == addons.None || ref.IsNamespace() && newNamespaces.Has(ref.Name) {
			continue
		}
		if _, err := w.send(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

// send applies an object. It takes fields from others only in an object that is known to be ours.
func (w *workload) send(ctx context.Context, object *addons.Object, options ...client.ApplyOption) (*unstructured.Unstructured, error) {
	options = append(options, fieldOwner)
	if object.Change == addons.Update {
		options = append(options, client.ForceOwnership)
	}
	answer := object.DeepCopy()
	err := w.call(func() error {
		return w.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(answer), options...)
	})
	if err != nil && w.down == nil {
		err = &refusal{object: object.Ref(), cause: err}
	}
	return answer, err
}

// remove deletes an object if it is still ours, and reports whether it did.
func (w *workload) remove(ctx context.Context, ref addons.Ref) (bool, error) {
	// An upgrade may have removed the API version that the object was applied in.
	mapping, err := w.mapping(ref.GroupKind())
	if meta.IsNoMatchError(err) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("removing %s: %w", ref, err)
	}
	live, err := w.get(ctx, mapping.GroupVersionKind, ref)
	if live == nil || !addons.Ours(live) || live.GetDeletionTimestamp() != nil {
		return false, err
	}
	err = w.call(func() error {
		// A Job's Pods would be orphaned by default.
		return w.client.Delete(ctx, live, client.Preconditions{UID: new(live.GetUID())}, client.PropagationPolicy(metav1.DeletePropagationBackground))
	})
	if client.IgnoreNotFound(err) != nil {
		return false, fmt.Errorf("removing %s: %w", ref, err)
	}
	return err == nil, nil
}

const rosterEntry = "objects.json"

var rosterKey = client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "rollout-gate-addons"}

func (w *workload) readRoster(ctx context.Context) error {
	switch err := w.call(func() error { return w.client.Get(ctx, rosterKey, &w.rosterMap) }); {
	case apierrors.IsNotFound(err):
		w.rosterMap.Namespace, w.rosterMap.Name = rosterKey.Namespace, rosterKey.Name
	case w.down != nil:
		return w.down
	case err != nil:
		return fmt.Errorf("reading ConfigMap %s: %w", rosterKey, err)
	case json.Unmarshal([]byte(w.rosterMap.Data[rosterEntry]), &w.roster) != nil:
		return fmt.Errorf("the workload cluster's ConfigMap %s isn't a list of our objects: delete it to start a new one", rosterKey)
	}
	return nil
}

func (w *workload) writeRoster(ctx context.Context, roster addons.Roster) error {
	if equality.Semantic.DeepEqual(roster, w.roster) {
		return nil
	}
	text, err := json.MarshalIndent(roster, "", " ")
	if err != nil {
		return err
	}
	w.rosterMap.Data = map[string]string{rosterEntry: string(text)}
	if err := w.call(func() error {
		if w.rosterMap.ResourceVersion == "" {
			return w.client.Create(ctx, &w.rosterMap, fieldOwner)
		}
		return w.client.Update(ctx, &w.rosterMap, fieldOwner)
	}); err != nil {
		return fmt.Errorf("writing ConfigMap %s: %w", rosterKey, err)
	}
	w.roster = roster
	return nil
}
