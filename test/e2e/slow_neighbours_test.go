//go:build slow

package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

// defineKind serves a kind with any fields, as a provider would that the lab doesn't run.
func (s *story) defineKind(group, kind string) {
	s.t.Helper()
	plural := strings.ToLower(kind) + "s"
	s.must(client.IgnoreAlreadyExists(s.client.Create(s.t.Context(), &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: plural + "." + group, Labels: map[string]string{clusterv1.GroupVersion.String(): "v1"}},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: group, Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: "v1", Served: true, Storage: true,
				Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}},
			}},
		},
	})))
}

// createOfNewKind defines a kind, and creates an object of it that has the Cluster's name and these fields in JSON.
func (s *story) createOfNewKind(group, kind, fields string) client.Object {
	s.t.Helper()
	s.defineKind(group, kind)
	object := &unstructured.Unstructured{}
	s.must(object.UnmarshalJSON(fmt.Appendf(nil, `{"apiVersion": "%s/v1", "kind": %q, "metadata": {"namespace": %q, "name": %q}, %s}`,
		group, kind, s.cluster.Namespace, s.cluster.Name, fields)))
	s.eventually("the "+kind+" is created", func(ctx context.Context) error { return s.client.Create(ctx, object) })
	return object
}

func (s *story) mergeInto(object client.Object, patch string, args ...any) {
	s.t.Helper()
	s.must(s.client.Patch(s.t.Context(), object, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, patch, args...))))
}

func (o owner) waitFalse(machine, condition string) {
	o.s.t.Helper()
	o.waitEach(fmt.Sprintf("called %s has %s False", machine, condition), func(m *fixture.Machine) error {
		return equal("that", m.Name != machine || meta.IsStatusConditionFalse(m.Status.Conditions, condition), true)
	})
}

func TestSlowARemediationTemplateMayDeleteAHeldMachine(t *testing.T) {
	t.Parallel()
	const group = "remediation.example.com"
	s := installedLab(t).begin(t, fixture.HealthCheck(), fixture.Workers("md", 1))
	s.defineKind(group, "Reboot")
	s.createOfNewKind(group, "RebootTemplate", `"spec": {"template": {"spec": {}}}`)
	s.mergeInto(&clusterv1.MachineHealthCheck{ObjectMeta: s.cluster.Object().ObjectMeta},
		`{"spec": {"remediation": {"templateRef": {"apiVersion": "%s/v1", "kind": "RebootTemplate", "name": "prod"}}}}`, group)
	s.applyGate()
	s.waitGuarded()
	md := s.pool("md")
	old := md.machines()[0].Name
	s.breakOn("bad")
	md.setImage("bad")
	md.waitHeldBy("node-agent")
	s.wantRefusal(old, "1 needed")

	s.remediate(old)
	md.waitFalse(old, clusterv1.MachineExternallyRemediatedCondition)
	s.wantScreen("being remediated")
	s.must(s.at.server.Kill())
	s.must(s.cluster.DeleteMachine(t.Context(), old, client.DryRunAll))
}

func TestSlowASickWorkerStaysWhileAnotherProvidersControlPlaneUpgrades(t *testing.T) {
	t.Parallel()
	const group, kind = "controlplane.cluster.x-k8s.io", "HostedControlPlane"
	s, _ := beginGuarded(t, fixture.HealthCheck(), fixture.Workers("md", 1))
	md := s.pool("md")
	old := md.machines()
	// The KubeadmControlPlane goes on serving the workload cluster, but nobody asks it for the version.
	hosted := s.createOfNewKind(group, kind, `"spec": {"version": "v1.33.2+vendor.1"},
		"status": {"version": "v1.33.2+vendor.1", "initialization": {"controlPlaneInitialized": true}}`)
	s.mergeInto(s.cluster.Object(), `{"spec": {"controlPlaneRef": {"kind": %q, "name": "prod"}}}`, kind)
	s.breakOn("bad")
	md.setImage("bad")
	md.waitHeldBy("node-agent")

	s.mergeInto(hosted, `{"spec": {"version": "v1.33.2+vendor.2"}}`)
	md.setFloor(0)
	s.killNode(old[0].Name)
	md.waitFalse(old[0].Name, clusterv1.MachineOwnerRemediatedCondition)
	s.consistently("the sick worker is kept", quietSpell, md.keeps(old))

	// Cluster API does make no worker now.
	md.scale(2)
	s.eventually("a MachineSet fails its preflight check", func(ctx context.Context) error {
		var sets clusterv1.MachineSetList
		err := s.client.List(ctx, &sets, client.InNamespace(s.cluster.Namespace))
		return errors.Join(err, equal("that one says so", strings.Contains(fmt.Sprint(sets.Items), "is upgrading"), true))
	})
	md.scale(1)

	s.mergeInto(hosted, `{"status": {"version": "v1.33.2+vendor.2"}}`)
	md.waitGone(old[0].Name)
	md.waitWorking(1)
}

// Velero restores no owner references, and doesn't pause the Cluster.
func TestSlowAHoldOutlastsARestore(t *testing.T) {
	t.Parallel()
	s, _ := beginGuarded(t, fixture.Workers("md", 1))
	originals := s.livingMachines()
	s.holdBadImage()
	stamps := func() string {
		var all []string
		for _, o := range s.owners() {
			for _, m := range o.machines() {
				all = append(all, fmt.Sprintln(m.Name, m.Labels[v1alpha1.RoleLabel], m.Labels[v1alpha1.GuardedLabel], m.Annotations[v1alpha1.ServedAnnotation], m.Spec.ReadinessGates))
			}
		}
		return strings.Join(all, "")
	}
	before := stamps()

	// Pausing only the adopters draws out the time in which the Machines have no owner.
	var sets clusterv1.MachineSetList
	s.must(s.client.List(t.Context(), &sets, client.InNamespace(s.cluster.Namespace)))
	adopters := []client.Object{s.controlPlane().Object(), &sets.Items[0], &sets.Items[1]}
	for _, adopter := range adopters {
		s.annotateObject(adopter, clusterv1.PausedAnnotation, "true")
	}
	s.waitCAPIPaused(true, &clusterv1.MachineSetList{})
	for _, o := range s.owners() {
		o.waitEach("has no owner", func(m *fixture.Machine) error {
			owners := len(m.OwnerReferences)
			s.mergeInto(&m.Machine, `{"metadata": {"ownerReferences": null}}`)
			return equal("the number of its owners", owners, 0)
		})
	}
	s.consistently("the Machines keep their stamps", quietSpell, func(context.Context) error { return equal("what they have", stamps(), before) })

	for _, adopter := range adopters {
		s.annotateObject(adopter, clusterv1.PausedAnnotation, "")
	}
	for _, o := range s.owners() {
		o.waitEach("is adopted", func(m *fixture.Machine) error { return equal("that it is", metav1.GetControllerOf(m) != nil, true) })
		s.wantRefusal(originals[o.Name][0].Name, "1 needed")
	}
	s.fix()
	s.waitRolledOut()
}
