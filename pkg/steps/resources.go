package steps

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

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

func (s resources) check(_ context.Context, r *run) result {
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
		for _, name := range sets.List(sets.New(old.Resources...).Delete(s.Except...).Delete(extendedResources(r.node)...)) {
			problems = append(problems, fmt.Sprintf("%s has 0 allocatable, and the old Nodes have some", name))
		}
	}
	return failedIfAny(problems)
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
