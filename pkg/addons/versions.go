package addons

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/internal/names"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

var versionPattern = regexp.MustCompile(`^v[0-9]+\.[0-9]+\.[0-9]+([-+][-+._0-9A-Za-z]+)?$`)

// isVersion reports whether text is a version that is safe to put into a manifest.
func isVersion(text string) bool {
	return versionPattern.MatchString(text) && names.VersionLabel(text) != ""
}

// Versions are the Kubernetes versions that need a Cluster's add-ons.
type Versions struct {
	// InUse are those that a Machine or Node has, or that Cluster API may make a Machine of without asking.
	InUse sets.Set[string]
	// Requested are those that were asked for.
	Requested sets.Set[string]
	// Partial is true while the Cluster's objects are still arriving, so that more may be in use.
	Partial bool

	// controlPlane and topology are the versions in those specs, if the Cluster has a topology.
	controlPlane, topology string
}

// VersionsOf finds the versions that need add-ons, except those that Chains adds.
func VersionsOf(c *inventory.Cluster, nodes []corev1.Node, requested []string) Versions {
	v := Versions{InUse: sets.New[string](), Requested: sets.New[string](), topology: c.Spec.Topology.Version}
	for _, each := range requested {
		v.Requested.Insert(names.Version(each))
	}
	use := func(version string) {
		if version != "" {
			v.InUse.Insert(names.Version(version))
		}
	}
	use(v.topology)
	if status := c.Status.ControlPlane; status != nil {
		for _, step := range status.UpgradePlan {
			use(step.Version)
		}
	}
	if c.ControlPlane != nil {
		if use(c.ControlPlane.Specified); v.topology != "" {
			v.controlPlane = c.ControlPlane.Specified
		}
	}
	machines := slices.Clone(c.Others)
	for _, o := range c.Owners {
		machines = append(machines, o.Machines...)
		use(o.Template().Version)
		for _, set := range o.Sets {
			// A MachineDeployment's old MachineSet makes no more Machines once it is down to none.
			if ptr.Deref(set.Spec.Replicas, 1) > 0 {
				use(set.Spec.Template.Spec.Version)
			}
		}
	}
	for _, machine := range machines {
		use(machine.Spec.Version)
	}
	// A move or a restore brings the Cluster first, and with no status.
	v.Partial = len(machines) == 0 || c.Status.ObservedGeneration == 0

	labels := sets.New[string]()
	for each := range v.InUse {
		labels.Insert(names.VersionLabel(each))
	}
	for _, node := range nodes {
		label := node.Labels[v1alpha1.NodeVersionLabel]
		if !labels.Has(label) {
			if spelt := strings.Replace(label, "_", "+", 1); isVersion(spelt) {
				use(spelt)
			}
		}
	}
	return v
}

// All returns the versions in order.
func (v Versions) All() []string { return sets.List(v.InUse.Union(v.Requested)) }

// Distant returns the versions that a topology can reach only through others, each with an upgrade of its own.
func (v Versions) Distant() []string {
	from, err := version.ParseGeneric(v.controlPlane)
	return slices.DeleteFunc(sets.List(v.Requested.Union(sets.New(v.topology))), func(goal string) bool {
		to, goalErr := version.ParseGeneric(goal)
		return err != nil || goalErr != nil || to.Minor() <= from.Minor()+1
	})
}

// Chains adds the versions on the way to the Distant ones, and returns them by goal. As Cluster API
// plans it, they are the ClusterClass's last of each minor version in between.
func (v Versions) Chains(class *clusterv1.ClusterClass) (Versions, map[string][]string) {
	chains := map[string][]string{}
	with := v
	with.InUse, with.Requested = v.InUse.Clone(), v.Requested.Clone()
	for _, goal := range v.Distant() {
		from, to := version.MustParseGeneric(v.controlPlane), version.MustParseGeneric(goal)
		last := map[uint]string{}
		for _, each := range class.Spec.KubernetesVersions {
			if parsed, err := version.ParseGeneric(each); err == nil && from.Minor() < parsed.Minor() && parsed.Minor() < to.Minor() {
				last[parsed.Minor()] = names.Version(each)
			}
		}
		chains[goal] = slices.SortedFunc(maps.Values(last), model.CompareVersions)
		if v.InUse.Has(goal) {
			with.InUse.Insert(chains[goal]...)
		} else {
			with.Requested.Insert(chains[goal]...)
		}
	}
	return with, chains
}
