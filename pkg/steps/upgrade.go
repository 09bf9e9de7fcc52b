package steps

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/internal/names"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/policy"
)

// ListUpgrade returns the gates' beforeUpgrade steps, in the order in which they run. What is
// remembered of them counts for this request alone. It may be nil for a list that isn't run.
func ListUpgrade(gates []*v1alpha1.RolloutGate, request *v1alpha1.UpgradeRequest) []Step {
	var list []Step
	for _, gate := range gates {
		for _, spec := range gate.Spec.BeforeUpgrade {
			step := newStep(policy.Policy{Gates: gates}, gate, BeforeUpgrade, spec)
			if request != nil {
				step.request = fmt.Sprint(request.Version, "@", request.RequestedAt.Unix())
			}
			list = append(list, step)
		}
	}
	return qualified(list)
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

// approves reads an annotation whose value is "<version>" or "<version>: <reason>".
func approves(cluster *clusterv1.Cluster, key, version string) bool {
	named, _, _ := strings.Cut(cluster.Annotations[key], ":")
	return named != "" && names.Version(named) == names.Version(version)
}

// whose says whose steps a list has.
func whose(list []Step) string {
	if slices.ContainsFunc(list, func(s Step) bool { return s.Phase == BeforeUpgrade }) {
		return "upgrade"
	}
	return "Machine"
}
