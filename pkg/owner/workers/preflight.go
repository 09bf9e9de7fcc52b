package workers

import (
	"cmp"
	"strings"

	"github.com/blang/semver/v4"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/owner"
)

// maxKubeletSkew is how many minor versions a kubelet may be behind its control plane.
const maxKubeletSkew = 3

// preflight repeats the checks that a MachineSet makes before it creates a Machine, which Cluster API doesn't export.
// It takes all to be on, whatever the manager's flags or a bootstrap template say: that only keeps a sick Machine longer.
type preflight struct {
	cluster      *clusterv1.Cluster
	controlPlane model.ControlPlaneVersions
	// unknown is true when the Cluster names a control plane that is missing, or wasn't read.
	unknown bool
}

func preflightOf(o owner.Objects) preflight {
	p := preflight{cluster: cmp.Or(o.Cluster, &clusterv1.Cluster{})}
	if o.ControlPlane != nil {
		p.controlPlane = *o.ControlPlane
	} else {
		p.unknown = p.cluster.Spec.ControlPlaneRef.IsDefined()
	}
	return p
}

func (p preflight) suspends(set *clusterv1.MachineSet) bool {
	if p.unknown {
		return runs(set, clusterv1.MachineSetPreflightCheckAll)
	}
	specified := p.controlPlane.Specified
	if specified == "" || !runs(set, clusterv1.MachineSetPreflightCheckControlPlaneIsStable) {
		return false
	}
	// A topology that goes through several minor versions has workers made at each one.
	topology, step := p.cluster.Spec.Topology, p.cluster.Annotations[clusterv1.ClusterTopologyUpgradeStepAnnotation]
	pending := topology.IsDefined() && topology.Version != specified && step != specified
	return pending || len(p.controlPlane.Running) == 0 || p.controlPlane.Upgrading()
}

func (p preflight) skews(set *clusterv1.MachineSet) bool {
	spec := set.Spec.Template.Spec
	workers, workersErr := semver.ParseTolerant(spec.Version)
	controlPlane, controlPlaneErr := semver.ParseTolerant(p.controlPlane.Specified)
	if workersErr != nil || controlPlaneErr != nil {
		return false
	}
	kubeadm := spec.Bootstrap.ConfigRef.GroupKind() == schema.GroupKind{Group: "bootstrap.cluster.x-k8s.io", Kind: "KubeadmConfigTemplate"}
	unsupported := workers.Minor > controlPlane.Minor || workers.Minor+maxKubeletSkew < controlPlane.Minor
	queued := p.cluster.Spec.Topology.IsDefined() && spec.Version != p.controlPlane.Specified
	return unsupported && runs(set, clusterv1.MachineSetPreflightCheckKubernetesVersionSkew) ||
		kubeadm && workers.Minor != controlPlane.Minor && runs(set, clusterv1.MachineSetPreflightCheckKubeadmVersionSkew) ||
		queued && runs(set, clusterv1.MachineSetPreflightCheckControlPlaneVersionSkew)
}

// runs reports whether a MachineSet's annotation skips neither this check nor all of them.
func runs(set *clusterv1.MachineSet, check clusterv1.MachineSetPreflightCheck) bool {
	for name := range strings.SplitSeq(set.Annotations[clusterv1.MachineSetSkipPreflightChecksAnnotation], ",") {
		if skipped := clusterv1.MachineSetPreflightCheck(strings.TrimSpace(name)); skipped == check || skipped == clusterv1.MachineSetPreflightCheckAll {
			return false
		}
	}
	return true
}
