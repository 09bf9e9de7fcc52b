package steps

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/internal/names"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// Approve annotates a Machine as approved for the named step of a List, and returns that step.
// It may come before the step is reached.
func Approve(list []Step, machine *clusterv1.Machine, name, reason string) (Step, error) {
	step, err := findApproval(list, name)
	switch {
	case err != nil:
		return Step{}, err
	case step.OncePerRollout():
		return Step{}, fmt.Errorf("step %s is approved once for a whole rollout: name the Cluster and the Machine's owner, as status does", step.Name)
	}
	metav1.SetMetaDataAnnotation(&machine.ObjectMeta, step.approvedAnnotation(), reason)
	return step, nil
}

// ApproveRollout returns the named step of a List, and the owner's annotation that approves it for one rollout.
// The key is the same for each rollout, so these annotations don't pile up. It isn't one that Git is likely to own.
func ApproveRollout(list []Step, name string, rollout int64, reason string) (Step, model.Approval, error) {
	step, err := findApproval(list, name)
	switch {
	case err != nil:
		return Step{}, model.Approval{}, err
	case !step.OncePerRollout():
		return Step{}, model.Approval{}, fmt.Errorf("step %s is approved for each Machine, since it has no oncePer: Rollout; name a Machine", step.Name)
	}
	key := names.Fit("kubectl-"+strings.ReplaceAll(step.Name, "/", "."), "", validation.LabelValueMaxLength)
	return step, model.Approval{Key: v1alpha1.RolloutApprovedAnnotationPrefix + key, Step: step.Name, Rollout: rollout, Reason: reason}, nil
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
		if p := memory.Steps[step.key()]; step.OncePerRollout() && (p.Rollout == 0 || !p.Done.IsZero()) {
			return nil, fmt.Errorf("step %s is done once per rollout, so it can be retried only on its canary, and only until it has passed", step.Name)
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

// answersTo takes a step's name as verdicts give it, or as gate/step.
func (s Step) answersTo(name string) bool {
	return name == s.Name || name == s.Gate.Name+"/"+s.Spec.Name
}

func find(list []Step, name string) (Step, error) {
	var all, alike []string
	for _, step := range list {
		if step.answersTo(name) {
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
