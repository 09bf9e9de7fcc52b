package steps

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

type resources struct{ *v1alpha1.ResourcesStep }

func (s resources) likeOldNodes() bool { return len(s.AtLeast) == 0 }

func (s resources) validate(phase Phase, path *field.Path) field.ErrorList {
	errs := append(onlyIn(phase, path, AfterCreate), validateKeys(s.Except, path.Child("except"))...)
	if len(s.Except) > 0 && !s.likeOldNodes() {
		errs = append(errs, field.Forbidden(path.Child("except"), "leaves out resources of the old Nodes, so it can't go with atLeast"))
	}
	for _, name := range slices.Sorted(maps.Keys(s.AtLeast)) {
		at := path.Child("atLeast").Key(string(name))
		errs = append(errs, metavalidation.ValidateLabelName(string(name), at)...)
		if amount := s.AtLeast[name]; amount.Sign() <= 0 {
			errs = append(errs, field.Invalid(at, amount.String(), "must be above zero"))
		}
	}
	return errs
}

func (s resources) check(ctx context.Context, r *run) result {
	var problems []string
	for _, name := range slices.Sorted(maps.Keys(s.AtLeast)) {
		if have, want := r.node.Status.Allocatable[name], s.AtLeast[name]; have.Cmp(want) < 0 {
			problems = append(problems, fmt.Sprintf("%s has %s allocatable, %s wanted", name, have.String(), want.String()))
		}
	}
	if s.likeOldNodes() {
		old, err := r.OldNodes()
		if err != nil {
			return errored(err)
		}
		missing := sets.New(old.Resources...).Delete(s.Except...).Delete(extendedResources(r.node)...)
		if missing, err = stillInstalled(ctx, r.Workload.Cached, missing, old.DaemonSets); err != nil {
			return errored(err)
		}
		for _, name := range sets.List(missing) {
			problems = append(problems, fmt.Sprintf("%s has 0 allocatable, and the old Nodes have some", name))
		}
	}
	return failedIfAny(problems)
}

// stillInstalled leaves out the resources whose device plugin seems to be gone. No object ties a
// resource to its plugin, so that takes both: no Node has any, and a daemon of the old Nodes was deleted.
func stillInstalled(ctx context.Context, workload client.Reader, names sets.Set[string], daemons []v1alpha1.NamespacedName) (sets.Set[string], error) {
	if len(names) == 0 || len(daemons) == 0 {
		return names, nil
	}
	var existing appsv1.DaemonSetList
	if err := workload.List(ctx, &existing); ignoreAbsent(err) != nil {
		return nil, err
	}
	gone := sets.New(daemons...)
	for _, set := range existing.Items {
		if set.DeletionTimestamp == nil {
			gone.Delete(nameOf(&set))
		}
	}
	if len(gone) == 0 {
		return names, nil
	}
	var nodes corev1.NodeList
	if err := workload.List(ctx, &nodes); err != nil {
		return nil, err
	}
	offered := sets.New[string]()
	for _, node := range nodes.Items {
		offered.Insert(extendedResources(&node)...)
	}
	return names.Intersection(offered), nil
}

// extendedResources names those that a Node has some of. Kubernetes' own have no domain, or its own.
func extendedResources(node *corev1.Node) []string {
	var names []string
	for resource, amount := range node.Status.Allocatable {
		name := string(resource)
		if amount.Sign() > 0 && strings.Contains(name, "/") && !strings.Contains(name, corev1.ResourceDefaultNamespacePrefix) {
			names = append(names, name)
		}
	}
	return names
}
