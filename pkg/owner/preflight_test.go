package owner_test

import (
	"cmp"
	"testing"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/owner"
	"github.com/rollout-gate/rollout-gate/pkg/owner/controlplane"
	"github.com/rollout-gate/rollout-gate/pkg/owner/workers"
)

// oldWorkers is a MachineDeployment whose MachineSet has v1.33.0.
func oldWorkers(t *testing.T, cluster, bootstrap, skip string) owner.Objects {
	t.Helper()
	set := parse[clusterv1.MachineSet](t, `{metadata: {name: s}, spec: {template: {spec: {version: v1.33.0,
  bootstrap: {configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: `+cmp.Or(bootstrap, "KubeadmConfigTemplate")+`}}}}}}`)
	set.Annotations = map[string]string{clusterv1.MachineSetSkipPreflightChecksAnnotation: skip}
	objects := workers.Deployment(&clusterv1.MachineDeployment{})
	objects.Cluster, objects.Sets = parse[clusterv1.Cluster](t, cluster), []*clusterv1.MachineSet{set}
	return objects
}

func TestWhenClusterAPIMakesNoOldWorkers(t *testing.T) {
	type outcome struct{ upgrading, suspended, skewed bool }
	at := func(specified, running string) string {
		return `{spec: {version: ` + specified + `}, status: {version: ` + running + `}}`
	}
	const topology = `spec: {topology: {classRef: {name: c}, version: v1.35.0}}`
	const firstStep = topology + "\nmetadata: {annotations: {" + clusterv1.ClusterTopologyUpgradeStepAnnotation + ": v1.33.0}}"
	const mixed = `status: {versions: [{version: v1.33.0}, {version: v1.33.1}]}`
	upgrading, suspended, skewed := outcome{upgrading: true, suspended: true}, outcome{suspended: true}, outcome{skewed: true}
	for name, c := range map[string]struct {
		controlPlane, cluster, bootstrap, skip string
		want                                   outcome
	}{
		"at rest":                      {controlPlane: at("v1.33.0", "v1.33.0")},
		"a kubelet's own build":        {controlPlane: at("v1.33.0", "v1.33.0+vendor.1")},
		"provisioning":                 {controlPlane: `spec: {version: v1.33.0}`, want: suspended},
		"an upgrade":                   {controlPlane: `{spec: {version: v1.33.1}, ` + mixed + `}`, want: upgrading},
		"a rollback":                   {controlPlane: `{spec: {version: v1.33.0}, ` + mixed + `}`},
		"a later build":                {controlPlane: at("v1.33.0+vendor.2", "v1.33.0+vendor.1"), want: upgrading},
		"a later candidate":            {controlPlane: at("v1.33.0-rc.2", "v1.33.0-rc.1"), want: upgrading},
		"an upgrade, unchecked":        {controlPlane: at("v1.33.1", "v1.33.0"), skip: "ControlPlaneIsStable", want: outcome{upgrading: true}},
		"the next minor version":       {controlPlane: at("v1.34.0", "v1.34.0"), want: skewed},
		"with another check skipped":   {controlPlane: at("v1.34.0", "v1.34.0"), skip: "ControlPlaneIsStable", want: skewed},
		"with its check skipped":       {controlPlane: at("v1.34.0", "v1.34.0"), skip: "ControlPlaneIsStable, KubeadmVersionSkew"},
		"with all skipped":             {controlPlane: at("v1.34.0", "v1.33.0"), skip: "All", want: outcome{upgrading: true}},
		"three behind with no kubeadm": {controlPlane: at("v1.36.0", "v1.36.0"), bootstrap: "EKSConfigTemplate"},
		"four behind":                  {controlPlane: at("v1.37.0", "v1.37.0"), bootstrap: "EKSConfigTemplate", want: skewed},
		"ahead":                        {controlPlane: at("v1.32.0", "v1.32.0"), bootstrap: "EKSConfigTemplate", want: skewed},
		"a topology's pending upgrade": {controlPlane: at("v1.33.0", "v1.33.0"), cluster: topology, want: suspended},
		"between two of its steps":     {controlPlane: at("v1.33.0", "v1.33.0"), cluster: firstStep},
		"queued in a topology":         {controlPlane: at("v1.35.0", "v1.35.0"), cluster: topology, bootstrap: "EKSConfigTemplate", want: skewed},
	} {
		for provider, versions := range map[string]*model.ControlPlaneVersions{
			"kubeadm":          kubeadm(t, c.controlPlane).Adapter.(controlplane.Adapter).Versions(),
			"another provider": parse[controlplane.Contract](t, c.controlPlane).Versions(),
		} {
			objects := oldWorkers(t, c.cluster, c.bootstrap, c.skip)
			objects.ControlPlane = versions
			owner := objects.Read(now)
			if got := (outcome{owner.Cluster.Upgrading, owner.Sets[0].Suspended, owner.Sets[0].Skewed}); got != c.want {
				t.Errorf("%s, under %s: got %+v, want %+v", name, provider, got, c.want)
			}
		}
	}
}

func TestNoWorkerIsCountedOnUnderAControlPlaneThatWasNotRead(t *testing.T) {
	objects := oldWorkers(t, `spec: {controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: Hosted, name: cp}}`, "", "")
	if objects.Read(now).Sets[0].Builds() {
		t.Error("its MachineSet is taken to make Machines")
	}
	objects.ControlPlane = &model.ControlPlaneVersions{}
	if !objects.Read(now).Sets[0].Builds() {
		t.Error("a control plane that has no version suspends its MachineSet")
	}
}
