package generation

import (
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/names"
)

// Labels returns the labels of a Machine that has its generation. A group that it has is kept.
func Labels(owner model.Owner, m model.Machine) map[string]string {
	number := strconv.FormatInt(m.Generation, 10)
	labels := map[string]string{
		v1alpha1.GenerationLabel:     number,
		v1alpha1.NodeGenerationLabel: number,
		v1alpha1.PlacementGroupLabel: m.Group,
	}
	if m.Group == "" {
		labels[v1alpha1.PlacementGroupLabel] = names.PlacementGroup(owner.Cluster.Namespace, owner.Name, m.Generation)
	}
	// A label that the API server refuses would keep the Machine from being created.
	version := names.Fit(strings.ReplaceAll(m.Version, "+", "_"), "", validation.LabelValueMaxLength)
	if version != "" && len(validation.IsValidLabelValue(version)) == 0 {
		labels[v1alpha1.NodeVersionLabel] = version
	}
	return labels
}
