package admission

import (
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/events"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
)

// No Machine is stored, so the next one can't tell a create that failed from a Machine that has come and gone.
func TestAGenerationWhoseFirstMachineAChangeOvertookTakesNoOther(t *testing.T) {
	for _, test := range []struct {
		firstCommand, want string
		infraReadable      bool
	}{{"present", "1", true}, {"earlier", "2", true}, {"present", "1", false}, {"earlier", "2", false}} {
		cluster := &clusterv1.Cluster{ObjectMeta: ofProd("prod")}
		cluster.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{APIGroup: controlplanev1.GroupVersion.Group, Kind: "KubeadmControlPlane", Name: "cp"}
		kcp := &controlplanev1.KubeadmControlPlane{ObjectMeta: ofProd("cp")}
		kcp.Generation, kcp.Spec.KubeadmConfigSpec.PreKubeadmCommands = 2, []string{"present"}
		mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{linodeMachine.GroupVersion()})
		mapper.Add(linodeMachine, meta.RESTScopeNamespace)
		c := fake.NewClientBuilder().WithScheme(inventory.NewScheme()).WithRESTMapper(mapper).WithObjects(cluster, kcp).Build()
		s := &sharedGroups{t: t, client: c, events: &events.FakeRecorder{}}

		create := func(name, command string) string {
			server, infra, machine := s.replica(interceptor.Funcs{}), infraMachineOf(name), machineOf(name)
			machine.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(kcp, controlplanev1.GroupVersion.WithKind("KubeadmControlPlane"))}
			machine.Spec.Bootstrap.ConfigRef = clusterv1.ContractVersionedObjectReference{APIGroup: bootstrapv1.GroupVersion.Group, Kind: "KubeadmConfig", Name: name}
			infra.SetOwnerReferences(machine.OwnerReferences)
			if test.infraReadable {
				s.admit(infraStamper{server}, infra, false)
				s.must(c.Create(t.Context(), infra))
			} else {
				machine.Spec.InfrastructureRef.APIGroup = "machines.example.com"
			}
			s.must(c.Create(t.Context(), &bootstrapv1.KubeadmConfig{ObjectMeta: ofProd(name), Spec: bootstrapv1.KubeadmConfigSpec{PreKubeadmCommands: []string{command}}}))
			s.admit(server, machine, false)
			return machine.Labels[v1alpha1.GenerationLabel]
		}
		if first, second := create("a", test.firstCommand), create("b", "present"); first != "1" || second != test.want {
			t.Errorf("%+v: the first Machine has generation %q, and the next %q", test, first, second)
		}
	}
}
