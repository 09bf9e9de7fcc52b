// Package spread stands in for a provider with a few hosts and strict placement groups: a host takes
// one Machine of each group. It shares no code with the gate, and as real providers do, it goes by
// what an InfraMachine has when it is created. The dev provider boots the Machines that it has placed.
package spread

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	infrav1 "sigs.k8s.io/cluster-api/test/infrastructure/docker/api/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/test/lab/daemons"
	"github.com/rollout-gate/rollout-gate/test/lab/informers"
)

// Field is where a DevMachine names its group. It is a string that the dev provider's webhook keeps
// immutable, and that means nothing to the in-memory backend.
const Field = "spec.backend.docker.customImage"

// GroupOf returns the value of Field.
func GroupOf(machine *infrav1.DevMachine) string {
	if machine.Spec.Backend.Docker == nil {
		return ""
	}
	return machine.Spec.Backend.Docker.CustomImage
}

// Adopt makes a template's Machines wait for a Provider. A group that isn't empty is written into it.
func Adopt(template *infrav1.DevMachineTemplate, group string) {
	template.Spec.Template.ObjectMeta.Labels = map[string]string{daemons.RealLabel: "true"} // The dev provider doesn't see these.
	if group != "" {
		template.Spec.Template.Spec.Backend.Docker = &infrav1.DockerMachineBackendSpec{CustomImage: group}
	}
}

// Server is an InfraMachine as it was created, and where it runs.
type Server struct {
	Name, Group string
	Labels      map[string]string
	// Host counts from 1. It is zero while no host can take the server.
	Host int

	booted bool
}

// Provider places the DevMachines of one namespace.
type Provider struct {
	client    client.Client
	namespace string
	hosts     int

	mu sync.Mutex
	// servers are in the order of their creation.
	servers []*Server
}

// Start runs a Provider until ctx ends. It sees every DevMachine that is created after it has returned as it is at first.
func Start(ctx context.Context, config *rest.Config, c client.Client, namespace string, hosts int) (*Provider, error) {
	p := &Provider{client: c, namespace: namespace, hosts: hosts}
	watch := informers.Watch{
		Config: config, Scheme: c.Scheme(), Namespace: namespace, Kinds: []client.Object{&infrav1.DevMachine{}},
		Handler: toolscache.ResourceEventHandlerFuncs{AddFunc: p.created, DeleteFunc: p.deleted},
	}
	if _, err := watch.Start(ctx, ctx, &sync.WaitGroup{}); err != nil {
		return nil, err
	}
	go p.keepBooting(ctx)
	return p, nil
}

// Servers returns those that exist, oldest first.
func (p *Provider) Servers() []Server {
	p.mu.Lock()
	defer p.mu.Unlock()
	servers := make([]Server, len(p.servers))
	for i, s := range p.servers {
		servers[i] = *s
	}
	return servers
}

func (p *Provider) created(object any) {
	if machine, ok := object.(*infrav1.DevMachine); ok {
		p.change(func() {
			p.servers = append(p.servers, &Server{Name: machine.Name, Group: GroupOf(machine), Labels: machine.Labels})
		})
	}
}

func (p *Provider) deleted(object any) {
	if name, err := toolscache.DeletionHandlingObjectToName(object); err == nil {
		p.change(func() {
			p.servers = slices.DeleteFunc(p.servers, func(s *Server) bool { return s.Name == name.Name })
		})
	}
}

// change edits the servers, and gives a host to each that can have one.
func (p *Provider) change(edit func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit()
	for _, s := range p.servers {
		for host := 1; host <= p.hosts && s.Host == 0; host++ {
			if s.Group == "" || !slices.ContainsFunc(p.servers, func(other *Server) bool { return other.Host == host && other.Group == s.Group }) {
				s.Host = host
			}
		}
	}
}

// keepBooting hands each server that has a host to the dev provider, and tries again after an error.
func (p *Provider) keepBooting(ctx context.Context) {
	handOver := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"`+daemons.RealLabel+`":null}}}`))
	ticker := time.NewTicker(200 * time.Millisecond)
	defer ticker.Stop()
	for ; ctx.Err() == nil; <-ticker.C {
		for _, s := range p.Servers() {
			machine := &infrav1.DevMachine{}
			machine.Namespace, machine.Name = p.namespace, s.Name
			if s.Host == 0 || s.booted || p.client.Patch(ctx, machine, handOver) != nil {
				continue
			}
			p.change(func() {
				for _, stored := range p.servers {
					stored.booted = stored.booted || stored.Name == s.Name
				}
			})
		}
	}
}
