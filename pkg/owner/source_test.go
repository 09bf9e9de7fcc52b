package owner_test

import (
	"crypto/sha256"
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/owner"
	"github.com/rollout-gate/rollout-gate/pkg/owner/workers"
)

// madeFrom returns a Machine, and a client that serves its owner, its InfraMachine and its KubeadmConfig.
func madeFrom(t *testing.T, o owner.Objects, version, template, config string) (client.Client, *clusterv1.Machine) {
	t.Helper()
	infra := parse[unstructured.Unstructured](t, `{apiVersion: infra.example.com/v1, kind: Box,
  metadata: {name: m, annotations: {`+clusterv1.TemplateClonedFromNameAnnotation+`: `+template+`}}}`)
	bootstrap := parse[bootstrapv1.KubeadmConfig](t, `{metadata: {name: m, annotations: {`+clusterv1.TemplateClonedFromNameAnnotation+`: join}}, spec: {`+config+`}}`)
	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{infra.GroupVersionKind().GroupVersion(), bootstrapv1.GroupVersion})
	mapper.Add(infra.GroupVersionKind(), meta.RESTScopeNamespace)
	mapper.Add(bootstrapv1.GroupVersion.WithKind("KubeadmConfig"), meta.RESTScopeNamespace)
	live := fake.NewClientBuilder().WithScheme(inventory.NewScheme()).WithRESTMapper(mapper).WithObjects(o.Object(), infra, bootstrap).Build()
	return live, parse[clusterv1.Machine](t, `spec: {version: `+version+`, infrastructureRef: {apiGroup: infra.example.com, kind: Box, name: m},
  bootstrap: {configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfig, name: m}}}`)
}

// MachineRollouts store these digests, so another one would split a generation in two.
func TestDigestsAreThoseThatWereReleased(t *testing.T) {
	controlPlane := kubeadm(t, `{metadata: {name: cp}, spec: {version: v1.34.0, machineTemplate: {spec: {infrastructureRef: {name: big}}},
  kubeadmConfigSpec: {preKubeadmCommands: [swapoff]}, rollout: {after: "2027-01-01T00:00:00Z"}}}`)
	set := workers.Standalone(parse[clusterv1.MachineSet](t, `{metadata: {name: ms}, spec: {template: {spec: {version: v1.34.0, failureDomain: a,
  infrastructureRef: {name: big}, bootstrap: {configRef: {name: join}}}}}}`))
	for recipe, objects := range map[string]owner.Objects{
		`{"version":"v1.34.0","infra":"big","kubeadm":{"preKubeadmCommands":["swapoff"]},"rolloutAfter":1798761600}`: controlPlane,
		`{"version":"v1.34.0","infra":"big","bootstrap":"join","failureDomain":"a"}`:                                 set,
	} {
		want := fmt.Sprintf("%.8x", sha256.Sum256([]byte(recipe)))
		live, machine := madeFrom(t, objects, "v1.34.0", "big", "preKubeadmCommands: [swapoff]")
		machine.CreationTimestamp.Time, machine.Spec.FailureDomain = now, "a"
		build, err := objects.Adapter.(owner.Builder).ReadBuild(t.Context(), live, machine)
		if source := objects.Read(now).Source; source != want || build != want || err != nil {
			t.Errorf("%s: the source is %s and the build is %s (%v), want %s", recipe, source, build, err, want)
		}
	}
}

func TestWhichNewMachinesAreMadeFromTheControlPlanesSpec(t *testing.T) {
	const (
		founding = `initConfiguration: {nodeRegistration: {name: first}}`
		joining  = `joinConfiguration: {nodeRegistration: {name: next}, controlPlane: {}}`
	)
	objects := kubeadm(t, `metadata: {name: cp}
spec: {version: v1.34.0, machineTemplate: {spec: {infrastructureRef: {name: big}}},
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
		want := ""
		if c.made {
			want = objects.Read(now).Source
		}
		live, machine := madeFrom(t, objects, c.version, c.template, c.config)
		if got, err := objects.Adapter.(owner.SourceReader).ReadSource(t.Context(), live, machine); got != want || err != nil {
			t.Errorf("%s: the source is %q (%v), want %q", name, got, err, want)
		}
	}
}

func TestAControlPlaneHasNotJudgedARolloutAfterThatHasJustCome(t *testing.T) {
	objects := kubeadm(t, `spec: {rollout: {after: "2027-01-06T12:00:30Z"}}`, parse[clusterv1.Machine](t, `status: {conditions: [{type: UpToDate, status: "True"}]}`))
	before, since := objects.Read(now).Observed, objects.Read(now.Add(time.Minute)).Observed
	objects.Machines[0] = parse[clusterv1.Machine](t, `status: {conditions: [{type: UpToDate, status: "False", reason: NotUpToDate}]}`)
	if judged := objects.Read(now.Add(time.Minute)).Observed; !before || since || !judged {
		t.Errorf("it is observed before: %t, since: %t, and once its Machine is outdated: %t", before, since, judged)
	}
}
