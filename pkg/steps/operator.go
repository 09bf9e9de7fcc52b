package steps

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// Approve annotates a Machine as approved for the named step of a List, and returns that step.
// It may come before the step is reached.
func Approve(list []Step, machine *clusterv1.Machine, name, reason string) (Step, error) {
	step, err := findApproval(list, name)
	if err == nil {
		metav1.SetMetaDataAnnotation(&machine.ObjectMeta, step.approvedAnnotation(), reason)
	}
	return step, err
}

func findApproval(list []Step, name string) (Step, error) {
	step, err := find(list, name)
	if err == nil && !step.NeedsApproval() {
		return Step{}, fmt.Errorf("step %s is a %s step, not an approval", step.Name, step.Kind)
	}
	return step, err
}

// Retry annotates the object that has the memory so that the server begins an action again, and returns the steps
// that it will. With no name, they are those that were begun and aren't done. Write the object with an optimistic lock.
func Retry(list []Step, object metav1.Object, name string) ([]Step, error) {
	memory := Recall(object)
	chosen := slices.DeleteFunc(slices.Clone(list), func(s Step) bool {
		r, begun := memory.Steps[s.key()]
		return !s.Acts() || !begun || !r.Done.IsZero()
	})
	if name != "" {
		step, err := find(list, name)
		if err != nil {
			return nil, err
		}
		if !step.Acts() {
			return nil, fmt.Errorf("step %s only looks, and is checked again by itself", step.Name)
		}
		chosen = []Step{step}
	}
	if len(chosen) == 0 {
		return nil, errors.New("no action is under way or has failed; name a step to do it again")
	}
	for _, step := range chosen {
		r := memory.Steps[step.key()]
		r.Retry = true
		memory.set(step.key(), r)
	}
	memory.Store(object)
	return chosen, nil
}

// find takes a step's name as verdicts give it, or as gate/step.
func find(list []Step, name string) (Step, error) {
	var all, alike []string
	for _, step := range list {
		if name == step.Name || name == step.Gate.Name+"/"+step.Spec.Name {
			return step, nil
		}
		if all = append(all, step.Name); name == step.Spec.Name {
			alike = append(alike, step.Name)
		}
	}
	switch {
	case len(alike) > 0:
		return Step{}, fmt.Errorf("several gates have a step %s: choose %s", name, strings.Join(alike, " or "))
	case len(all) == 0:
		return Step{}, fmt.Errorf("there is no step %q: the Machine has no steps", name)
	default:
		return Step{}, fmt.Errorf("there is no step %q: the %s's steps are %s", name, whose(list), strings.Join(all, ", "))
	}
}

// ApproveVersion annotates a Cluster as approved for one version, for the named step of a ListUpgrade.
// It returns that step, and false if it was approved already. It may come before the request.
func ApproveVersion(list []Step, cluster *clusterv1.Cluster, name, version, reason string) (Step, bool, error) {
	step, err := findApproval(list, name)
	if err != nil || approves(cluster, step.approvedAnnotation(), version) {
		return step, false, err
	}
	if reason != "" {
		version += ": " + reason
	}
	metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, step.approvedAnnotation(), version)
	return step, true, nil
}

// whose says whose steps a list has.
func whose(list []Step) string {
	if slices.ContainsFunc(list, func(s Step) bool { return s.Phase == BeforeUpgrade }) {
		return "upgrade"
	}
	return "Machine"
}
