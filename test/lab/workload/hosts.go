package workload

import (
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollout-gate/rollout-gate/test/lab/informers"
)

// Everywhere selects every Host.
const Everywhere = "*"

// Hosts has what a test has said about the machines, present and future. Its methods select
// Hosts by an image, by a Node's name, or by the start of either and a *. Later changes win.
type Hosts struct {
	changed informers.Changes

	mu     sync.Mutex
	edits  []*hostEdit
	boots  map[string]boot // by Node
	spares []string
}

type hostEdit struct {
	where string
	apply func(h *Host, uptime time.Duration)
}

// boot is one life of the machine under a Node.
type boot struct {
	node, image, version string
	// machine is empty for a spare.
	machine      string
	controlPlane bool
	at           time.Time
}

// NewHosts returns Hosts on which everything works.
func NewHosts() *Hosts { return &Hosts{changed: informers.NewChanges(), boots: map[string]boot{}} }

// Change alters Hosts for good.
func (h *Hosts) Change(where string, change func(*Host)) {
	h.add(where, func(host *Host, _ time.Duration) { change(host) })
}

// Fault is a change that keeps a Node from doing its job.
type Fault struct {
	Change func(*Host)
	// Lasts is how long after its boot a Host gets over the fault by itself. Zero means never.
	Lasts time.Duration
}

// Spoil gives Hosts a fault, until fix is called.
func (h *Hosts) Spoil(where string, fault Fault) (fix func()) {
	edit := h.add(where, func(host *Host, uptime time.Duration) {
		if fault.Lasts == 0 || uptime < fault.Lasts {
			fault.Change(host)
			host.faulty = true
		}
	})
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.edits = slices.DeleteFunc(h.edits, func(e *hostEdit) bool { return e == edit })
		h.changed.Notify()
	}
}

func (h *Hosts) add(where string, apply func(*Host, time.Duration)) *hostEdit {
	h.mu.Lock()
	defer h.mu.Unlock()
	edit := &hostEdit{where, apply}
	h.edits = append(h.edits, edit)
	h.changed.Notify()
	return edit
}

// SpareImage is what a spare runs until a Machine reuses it.
const SpareImage = "spare"

// AddSpare has a Node join that belongs to no Machine. See Host.Reuses.
func (h *Hosts) AddSpare(node string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.spares = append(h.spares, node)
	h.changed.Notify()
}

func (h *Hosts) takeSpares() (spares []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	spares, h.spares = h.spares, nil
	return spares
}

func (h *Hosts) noteBoot(b boot) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.boots[b.node] = b
}

// Of is the Host under a Node, as it is now.
func (h *Hosts) Of(node *corev1.Node) Host { return h.named(node.Name) }

func (h *Hosts) named(node string) Host {
	h.mu.Lock()
	b := h.boots[node]
	h.mu.Unlock()
	return h.in(b)
}

func (h *Hosts) in(b boot) Host {
	host := healthyHost(b.node, b.controlPlane)
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, edit := range h.edits {
		if edit.selects(b.image) || edit.selects(b.node) {
			edit.apply(&host, time.Since(b.at))
		}
	}
	return host
}

func (e *hostEdit) selects(name string) bool {
	start, open := strings.CutSuffix(e.where, "*")
	return name == e.where || open && strings.HasPrefix(name, start)
}
