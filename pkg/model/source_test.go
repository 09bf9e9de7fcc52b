package model_test

import (
	"testing"
	"time"

	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/pkg/model"
)

func TestWhichNewMachinesAreMadeFromTheControlPlanesSpec(t *testing.T) {
	const (
		founding = `initConfiguration: {nodeRegistration: {name: first}}`
		joining  = `joinConfiguration: {nodeRegistration: {name: next}, controlPlane: {}}`
	)
	kcp := parse[controlplanev1.KubeadmControlPlane](t, `spec: {version: v1.34.0, machineTemplate: {spec: {infrastructureRef: {name: big}}},
  kubeadmConfigSpec: {`+founding+`, joinConfiguration: {nodeRegistration: {name: next}}}}`)
	for name, c := range map[string]struct {
		version, template, config string
		made                      bool
	}{
		"the founder":                  {"v1.34.0", "big", founding, true},
		"one that joins":               {"v1.34.0", "big", joining, true},
		"with the usual feature gate":  {"v1.34.0", "big", joining + `, clusterConfiguration: {featureGates: {ControlPlaneKubeletLocalMode: true}}`, true},
		"with that turned off":         {"v1.34.0", "big", joining + `, clusterConfiguration: {featureGates: {ControlPlaneKubeletLocalMode: false}}`, false},
		"of another version":           {"v1.33.2", "big", joining, false},
		"of another machine template":  {"v1.34.0", "small", joining, false},
		"with other commands":          {"v1.34.0", "big", joining + `, preKubeadmCommands: [swapoff]`, false},
		"with another way to join":     {"v1.34.0", "big", `joinConfiguration: {controlPlane: {}}`, false},
		"whose configuration has gone": {"v1.34.0", "big", ``, false},
	} {
		config := parse[controlplanev1.KubeadmControlPlane](t, `spec: {kubeadmConfigSpec: {`+c.config+`}}`).Spec.KubeadmConfigSpec
		want := ""
		if c.made {
			want = model.Objects{ControlPlane: kcp}.Read(now).Source
		}
		machine := &clusterv1.Machine{Spec: clusterv1.MachineSpec{Version: c.version}}
		if got := model.SourceOf(machine, model.Parts{InfraTemplate: c.template, KubeadmConfig: &config}, kcp, now); got != want {
			t.Errorf("%s: the source is %q, want %q", name, got, want)
		}
	}
}

func TestAControlPlaneHasNotJudgedARolloutAfterThatHasJustCome(t *testing.T) {
	objects := model.Objects{
		ControlPlane: parse[controlplanev1.KubeadmControlPlane](t, `spec: {rollout: {after: "2027-01-06T12:00:30Z"}}`),
		Machines:     []*clusterv1.Machine{parse[clusterv1.Machine](t, `status: {conditions: [{type: UpToDate, status: "True"}]}`)},
	}
	before, since := objects.Read(now).Observed, objects.Read(now.Add(time.Minute)).Observed
	objects.Machines[0] = parse[clusterv1.Machine](t, `status: {conditions: [{type: UpToDate, status: "False", reason: NotUpToDate}]}`)
	if judged := objects.Read(now.Add(time.Minute)).Observed; !before || since || !judged {
		t.Errorf("it is observed before: %t, since: %t, and once its Machine is outdated: %t", before, since, judged)
	}
}
