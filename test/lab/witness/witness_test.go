package witness

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

var pool = map[string]string{"pool": "md"}

func daemonPod(node string, ready corev1.ConditionStatus) corev1.Pod {
	return corev1.Pod{
		Spec:   corev1.PodSpec{NodeName: node},
		Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}},
	}
}

func oneWorkingMachine() *snapshot {
	s := &snapshot{}
	s.machines.Items = []clusterv1.Machine{{
		ObjectMeta: metav1.ObjectMeta{Name: "a", Labels: pool},
		Status:     clusterv1.MachineStatus{NodeRef: clusterv1.MachineNodeReference{Name: "node-a"}},
	}}
	s.nodes.Items = []corev1.Node{{
		ObjectMeta: metav1.ObjectMeta{Name: "node-a"},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}}
	s.pods.Items = []corev1.Pod{daemonPod("node-a", corev1.ConditionTrue), daemonPod("node-b", corev1.ConditionFalse)}
	return s
}

func TestWhatCountsAsWorking(t *testing.T) {
	if got := oneWorkingMachine().working(pool, anyNode); len(got) != 1 {
		t.Fatalf("got %v, want Machine a", got)
	}
	if got := oneWorkingMachine().working(pool, func(node *corev1.Node) bool { return node.Name != "node-a" }); len(got) != 0 {
		t.Errorf("%v counts as working though its Node lacks what is required", got)
	}
	for name, spoil := range map[string]func(*snapshot){
		"another owner's":              func(s *snapshot) { s.machines.Items[0].Labels = nil },
		"deleting":                     func(s *snapshot) { s.machines.Items[0].DeletionTimestamp = new(metav1.Now()) },
		"Node gone":                    func(s *snapshot) { s.nodes.Items = nil },
		"Node not Ready":               func(s *snapshot) { s.nodes.Items[0].Status.Conditions[0].Status = corev1.ConditionUnknown },
		"no daemon yet":                func(s *snapshot) { s.pods.Items = nil },
		"one of two daemons is broken": func(s *snapshot) { s.pods.Items[1].Spec.NodeName = "node-a" },
	} {
		s := oneWorkingMachine()
		spoil(s)
		if got := s.working(pool, anyNode); len(got) != 0 {
			t.Errorf("%s: %v counts as working", name, got)
		}
	}
}

func TestABreachIsRememberedAfterRecovery(t *testing.T) {
	tally := &tally{Owner: Owner{Name: "md", Floor: 2}}
	for _, working := range [][]string{{"a", "b"}, {"a"}, {"a"}, {"a", "c"}} {
		tally.observe(time.Now(), working)
	}
	if tally.breach == nil || !strings.Contains(tally.breach.Error(), "md had 1 working Nodes, below its floor of 2") {
		t.Errorf("got breach %v", tally.breach)
	}
	if tally.lowest != 1 || len(tally.history) != 3 {
		t.Errorf("got lowest %d and history %q, want 1 and three lines", tally.lowest, tally.history)
	}
}

func TestMovingTheFloor(t *testing.T) {
	tally := &tally{Owner: Owner{Name: "md", Floor: 2}}
	tally.observe(time.Now(), []string{"a", "b"})
	tally.setFloor(time.Now(), 1)
	tally.observe(time.Now(), []string{"a"})
	if tally.breach != nil {
		t.Errorf("at the lowered floor: %v", tally.breach)
	}
	tally.setFloor(time.Now(), 2)
	if tally.breach == nil {
		t.Error("a floor raised above the count is no breach")
	}
}
