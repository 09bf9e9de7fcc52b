package management

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/owner/controlplane"
)

const (
	// tick is how often a follower looks though nothing has changed: deadlines pass, and times are shown.
	tick = time.Second
	// leastRest gathers a burst of changes into one look.
	leastRest = 100 * time.Millisecond
)

// Snapshot is the Clusters of a scope as watches have last shown them. Its objects must not be changed.
type Snapshot struct {
	inventory.Fleet
	// Deployment is the server's, or nil.
	Deployment *appsv1.Deployment
	// Lost is why the watches are down, or nil. They are being tried again.
	Lost error
}

// Follow watches a scope. It calls look with each change, and every second besides, until that
// returns true or an error. A failure to start ends it, as does a lasting refusal; a lost connection doesn't.
func (c *Connection) Follow(ctx context.Context, scope Scope, look func(Snapshot) (done bool, err error)) error {
	if scope.Name != "" {
		if _, err := c.Cluster(ctx, client.ObjectKey{Namespace: scope.Namespace, Name: scope.Name}); err != nil {
			return err
		}
	}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	m := c.newMirror(scope, c.serverKey(ctx))
	for _, f := range m.feeds {
		running.Go(func() { f.run(ctx) })
	}
	for {
		began := time.Now()
		snapshot, ready, err := m.snapshot(ctx)
		if err != nil {
			return err
		}
		if ready {
			if done, err := look(snapshot); done || err != nil {
				return err
			}
		}

		// A large fleet is looked at less often, so that it doesn't take a whole core.
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(max(leastRest, min(2*time.Since(began), 2*tick))):
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-m.changed:
		case <-time.After(tick - leastRest):
		}
	}
}

// mirror is a feed for each kind that makes up a scope's Clusters.
type mirror struct {
	c       *Connection
	scope   Scope
	server  client.ObjectKey
	feeds   []*feed
	changed chan struct{}
}

func (c *Connection) newMirror(scope Scope, server client.ObjectKey) *mirror {
	m := &mirror{c: c, scope: scope, server: server, changed: make(chan struct{}, 1)}
	inNamespace := selection{namespace: scope.Namespace}
	clusters, ofCluster := inNamespace, inNamespace
	if scope.Name != "" {
		clusters.fields = fields.OneTermEqualSelector("metadata.name", scope.Name).String()
		ofCluster.labels = labels.Set{clusterv1.ClusterNameLabel: scope.Name}.String()
	}
	deployment := selection{namespace: server.Namespace, fields: fields.OneTermEqualSelector("metadata.name", server.Name).String()}

	add := func(object client.Object, list client.ObjectList, selected selection, need need) {
		m.feeds = append(m.feeds, newFeed(c, object, list, selected, need, m.notify))
	}
	add(&clusterv1.Cluster{}, &clusterv1.ClusterList{}, clusters, required)
	add(&clusterv1.Machine{}, &clusterv1.MachineList{}, ofCluster, required)
	add(&clusterv1.MachineSet{}, &clusterv1.MachineSetList{}, ofCluster, required)
	add(&clusterv1.MachineDeployment{}, &clusterv1.MachineDeploymentList{}, ofCluster, required)
	for _, provider := range controlplane.Providers {
		add(provider.NewObject(), provider.NewList(), inNamespace, ifServed)
	}
	add(&v1alpha1.MachineRollout{}, &v1alpha1.MachineRolloutList{}, ofCluster, ifServed)
	add(&v1alpha1.RolloutGate{}, &v1alpha1.RolloutGateList{}, inNamespace, ifServed)
	add(&appsv1.Deployment{}, &appsv1.DeploymentList{}, deployment, ifAllowed)
	return m
}

func (m *mirror) notify() {
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

// snapshot is ready once every feed has begun. Until then it holds back errors too, so
// that the same fault always gets the same line.
func (m *mirror) snapshot(ctx context.Context) (s Snapshot, ready bool, err error) {
	for _, f := range m.feeds {
		begun, lost, fatal := f.state()
		if !begun || fatal != nil {
			return Snapshot{}, false, fatal
		}
		s.Lost = cmp.Or(s.Lost, lost)
	}
	if s.Lost != nil {
		s.Lost = m.c.Explain(s.Lost)
	}

	if m.scope.Name == "" {
		s.Fleet, err = inventory.List(ctx, m, m.scope.Namespace, m.scope.listOptions()...)
	} else if s.Fleet, err = inventory.Get(ctx, m, client.ObjectKey{Namespace: m.scope.Namespace, Name: m.scope.Name}); apierrors.IsNotFound(err) {
		err = fmt.Errorf("the Cluster %s/%s is gone", m.scope.Namespace, m.scope.Name)
	}
	if deployment := (&appsv1.Deployment{}); m.Get(ctx, m.server, deployment) == nil {
		s.Deployment = deployment
	}
	return s, err == nil, err
}
