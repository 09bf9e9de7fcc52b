package admission

import (
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

func TestTheRepairOfAnAdoptedMachineGetsOnlyAGroupThatExists(t *testing.T) {
	for want, groups := range map[string][]string{"1 fleet-a-1 hinted": nil, "1 pg-a applied pg-a": {"pg-a", "pg-b"}} {
		s := newSharedGroups(t)
		s.gate.Spec.Placement.Workers.Groups = groups
		s.must(s.client.Update(t.Context(), s.gate))
		server := s.replica(interceptor.Funcs{})

		moved := machineOf("a")
		moved.Spec.ProviderID = "linode://1"
		s.admit(server, moved, false)

		repair := infraMachineOf("a")
		s.admit(infraStamper{server}, repair, false)
		s.want(repair, want)
	}
}
