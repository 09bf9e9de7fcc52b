package workload

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
)

const controlPlaneRole = "node-role.kubernetes.io/control-plane"

// Host is how the machine under a Node behaves. A program is the last part of a container's image.
type Host struct {
	// BuildTime is how long after its Machine was created the Node registers.
	BuildTime time.Duration
	// BuildSpread makes each build up to that much shorter or longer. Every cluster gets the same series of times.
	BuildSpread time.Duration
	// Reuses names a spare whose Node object this machine takes over, if no other has.
	Reuses string

	// Labels, Taints and Cordoned are written to the Node when it registers and when they change here.
	// What others do to the Node in between stays.
	Labels   map[string]string
	Taints   []corev1.Taint
	Cordoned bool
	// Conditions are what the kubelet and the Node's monitors report.
	Conditions map[corev1.NodeConditionType]corev1.ConditionStatus
	// Allocatable is what the Node offers.
	Allocatable corev1.ResourceList
	// Drivers are the CSI drivers that are registered with its kubelet.
	Drivers sets.Set[string]
	// Devices is how many devices each DRA driver publishes for the Node.
	Devices map[string]int
	// StaticPods are the programs that its kubelet runs from files.
	StaticPods sets.Set[string]
	// KubeletConfig is what its kubelet answers at /configz. If it is nil, the kubelet can't be reached.
	KubeletConfig map[string]any

	// PullTime is how long a new container takes to start.
	PullTime time.Duration
	// Failing are the programs that exit with an error as soon as they start.
	Failing sets.Set[string]
	// Crashing are the programs that run for a time first.
	Crashing map[string]Crash
	// Stuck are the programs whose container can't start, with the kubelet's reason, such as ImagePullBackOff.
	Stuck map[string]string
	// Refused are the programs whose Pod the kubelet doesn't admit, with its reason, such as SysctlForbidden.
	Refused map[string]string
	// Unready are the programs that run and fail their readiness probe. Any other is Ready while it runs.
	Unready sets.Set[string]
	// Lingering are the programs that go on running in a Pod that should complete.
	Lingering sets.Set[string]

	faulty bool
}

// Crash is how a program ends that should go on.
type Crash struct {
	// After is how long each run lasts.
	After time.Duration
	// Killed means that it runs out of memory. Otherwise it exits with an error.
	Killed bool
	// Times is how many runs end so. Zero means all.
	Times int
}

// Sound reports whether the Host has no Fault. Witnesses go by this, and no object shows it.
func (h Host) Sound() bool { return !h.faulty }

func healthyHost(node string, controlPlane bool) Host {
	h := Host{
		Labels: map[string]string{corev1.LabelHostname: node, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"},
		Conditions: map[corev1.NodeConditionType]corev1.ConditionStatus{
			corev1.NodeReady: corev1.ConditionTrue, corev1.NodeMemoryPressure: corev1.ConditionFalse,
			corev1.NodeDiskPressure: corev1.ConditionFalse, corev1.NodePIDPressure: corev1.ConditionFalse,
		},
		Allocatable: corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("8"), corev1.ResourceMemory: resource.MustParse("32Gi"), corev1.ResourcePods: resource.MustParse("110"),
		},
		KubeletConfig: map[string]any{"maxPods": 110, "syncFrequency": "1m0s", "evictionHard": map[string]any{"memory.available": "100Mi"}},
		Drivers:       sets.New[string](), Devices: map[string]int{}, StaticPods: sets.New[string](),
		Failing: sets.New[string](), Crashing: map[string]Crash{}, Stuck: map[string]string{}, Refused: map[string]string{},
		Unready: sets.New[string](), Lingering: sets.New[string](),
	}
	if controlPlane {
		h.Labels[controlPlaneRole], h.Labels[corev1.LabelNodeExcludeBalancers] = "", ""
		h.Taints = []corev1.Taint{{Key: controlPlaneRole, Effect: corev1.TaintEffectNoSchedule}}
		h.StaticPods.Insert(controlPlanePrograms...)
	}
	return h
}
