package model

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// Change is what an owner's spec asks for, against its outdated Machines.
type Change struct {
	// Version is the Kubernetes version of the Machines that it makes now.
	Version string
	// Causes are why its newest outdated generation is so. There are none outside a rollout.
	Causes []v1alpha1.RolloutCause
}

// NewestOutdated returns the youngest Machine of the newest generation that has an outdated one.
func (o Owner) NewestOutdated() (newest Machine, found bool) {
	for _, m := range o.Machines {
		if m.Outdated && m.Generation >= newest.Generation {
			newest, found = m, true
		}
	}
	return newest, found
}

func (o Objects) change(owner Owner) Change {
	var c Change
	m, outdated := owner.NewestOutdated()
	switch {
	case o.ControlPlane != nil:
		if c.Version = o.ControlPlane.Spec.Version; outdated {
			c.Causes = controlPlaneCauses(o.Machine(m.Name))
		}
	case o.Deployment != nil:
		if c.Version = o.Deployment.Spec.Template.Spec.Version; outdated {
			c.Causes = workerCauses(o.Set(m.Set), o.Deployment)
		}
	default:
		c.Version = o.Sets[0].Spec.Template.Spec.Version
	}
	slices.Sort(c.Causes)
	c.Causes = slices.Compact(c.Causes)
	return c
}

// controlPlaneCauses reads the UpToDate condition, whose message has a line for each cause.
func controlPlaneCauses(m *clusterv1.Machine) []v1alpha1.RolloutCause {
	var causes []v1alpha1.RolloutCause
	for line := range strings.SplitSeq(meta.FindStatusCondition(m.Status.Conditions, clusterv1.MachineUpToDateCondition).Message, "\n") {
		cause := v1alpha1.RolloutCauseOther
		switch {
		case strings.HasPrefix(line, "* Version "):
			cause = v1alpha1.RolloutCauseVersion
		case line == certificatesExpire:
			cause = v1alpha1.RolloutCauseCertificates
		case strings.Contains(line, "spec.rollout"):
			cause = v1alpha1.RolloutCauseRolloutAfter
		case strings.HasPrefix(line, "* KubeadmConfig "):
			cause = v1alpha1.RolloutCauseBootstrap
		case strings.HasPrefix(line, "* "+m.Spec.InfrastructureRef.Kind+" "):
			cause = v1alpha1.RolloutCauseInfrastructure
		}
		causes = append(causes, cause)
	}
	return causes
}

func workerCauses(set *clusterv1.MachineSet, md *clusterv1.MachineDeployment) []v1alpha1.RolloutCause {
	have, want := set.Spec.Template.Spec, md.Spec.Template.Spec
	var causes []v1alpha1.RolloutCause
	for cause, differs := range map[v1alpha1.RolloutCause]bool{
		v1alpha1.RolloutCauseVersion:        have.Version != want.Version,
		v1alpha1.RolloutCauseInfrastructure: have.InfrastructureRef != want.InfrastructureRef,
		v1alpha1.RolloutCauseBootstrap:      !equality.Semantic.DeepEqual(have.Bootstrap, want.Bootstrap),
		v1alpha1.RolloutCauseFailureDomain:  have.FailureDomain != want.FailureDomain,
	} {
		if differs {
			causes = append(causes, cause)
		}
	}
	switch {
	case len(causes) > 0:
		return causes
	case set.CreationTimestamp.Before(&md.Spec.Rollout.After):
		return []v1alpha1.RolloutCause{v1alpha1.RolloutCauseRolloutAfter}
	default:
		return []v1alpha1.RolloutCause{v1alpha1.RolloutCauseOther}
	}
}
