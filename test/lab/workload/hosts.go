package workload

import (
	"path"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-gate/rollout-gate/test/lab/informers"
)

// Everywhere selects every Host.
const Everywhere = "*"

// Host is how the machine under a Node behaves.
type Host struct {
	// Labels and Taints are what its kubelet registers the Node with. Later changes have no effect.
	Labels map[string]string
	Taints []corev1.Taint
	// Drivers are the CSI drivers that are registered with its kubelet.
	Drivers sets.Set[string]
	// Allocatable is what the Node offers.
	Allocatable corev1.ResourceList
	// KubeletConfig is what its kubelet answers at /configz. If it is nil, the kubelet can't be reached.
	KubeletConfig map[string]any
	// Failing are the programs that exit with an error here. A program is the last part of a container's image.
	Failing sets.Set[string]
	// Lingering are the programs that go on running in a Pod that should complete.
	Lingering sets.Set[string]
}

// Hosts holds what a test has said about the machines, present and future.
type Hosts struct {
	changed informers.Changes

	mu    sync.Mutex
	edits []hostEdit
}

type hostEdit struct {
	where string
	apply func(*Host)
}

// NewHosts returns Hosts on which everything works.
func NewHosts() *Hosts { return &Hosts{changed: informers.NewChanges()} }

// Change alters the Hosts of an image, the Host of a Machine, or those Everywhere. Later changes win.
func (h *Hosts) Change(where string, change func(*Host)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.edits = append(h.edits, hostEdit{where, change})
	h.changed.Notify()
}

// Of is the Host under a Node, as it is now.
func (h *Hosts) Of(node *corev1.Node) Host { return h.of(node.Status.NodeInfo.OSImage, node.Name) }

func (h *Hosts) of(image, machine string) Host {
	host := Host{
		Labels: map[string]string{corev1.LabelHostname: machine, corev1.LabelOSStable: "linux"},
		Allocatable: corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("8"), corev1.ResourceMemory: resource.MustParse("32Gi"), corev1.ResourcePods: resource.MustParse("110"),
		},
		KubeletConfig: map[string]any{"maxPods": 110, "syncFrequency": "1m0s", "evictionHard": map[string]any{"memory.available": "100Mi"}},
		Drivers:       sets.New[string](), Failing: sets.New[string](), Lingering: sets.New[string](),
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, edit := range h.edits {
		if edit.where == Everywhere || edit.where == image || edit.where == machine {
			edit.apply(&host)
		}
	}
	return host
}

// fateAnnotation tells kwok what becomes of a Pod, since its stages can't see the Node. stages.yaml has the values too.
const fateAnnotation = "lab.rollout-gate.io/fate"

type fate string

const (
	runs     fate = "Runs"
	crashes  fate = "Crashes"
	succeeds fate = "Succeeds"
	fails    fate = "Fails"
)

func (h Host) fateOf(pod *corev1.Pod) fate {
	has := func(programs sets.Set[string]) bool {
		return slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return programs.Has(path.Base(c.Image)) })
	}
	switch {
	case has(h.Failing) && pod.Spec.RestartPolicy == corev1.RestartPolicyNever:
		return fails
	case has(h.Failing):
		return crashes
	case has(h.Lingering) || pod.Spec.RestartPolicy == corev1.RestartPolicyAlways:
		return runs
	default:
		return succeeds
	}
}
