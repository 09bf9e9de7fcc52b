package admission

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/tools/events"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
)

const machineSetController = "system:serviceaccount:capi-system:capi-manager"

var (
	prodKey = client.ObjectKey{Namespace: "fleet", Name: "prod"}
	mdRef   = v1alpha1.OwnerReference{Kind: v1alpha1.KindMachineDeployment, Name: "md"}
)

// frozen is a cache that shows the Cluster of one moment, once. Without one, it is a cache that can't be trusted.
type frozen struct{ cluster *inventory.Cluster }

func (f frozen) Cluster(context.Context, client.ObjectKey) (*inventory.Cluster, bool) {
	return f.cluster, f.cluster != nil
}

// cacheScene is a control plane at rest, a MachineSet of its own, and a MachineDeployment of two
// in a rollout: a and b are outdated, and c passes. So one of a and b may go.
type cacheScene struct {
	*sharedGroups
	cache frozen
	// user, dryRun and failsOpen are those of the next deletion, and of the webhook that gets it.
	user              string
	dryRun, failsOpen bool
	// faults are those of the next request's client.
	faults interceptor.Funcs
	// liveReads counts how often the last request read the whole Cluster.
	liveReads atomic.Int32
}

func newCacheScene(t *testing.T) *cacheScene {
	owned := func(name string, version schema.GroupVersion, kind, owner string) metav1.ObjectMeta {
		object := ofProd(name)
		object.UID = types.UID(name)
		object.OwnerReferences = []metav1.OwnerReference{{APIVersion: version.String(), Kind: kind, Name: owner, Controller: new(true)}}
		return object
	}
	set := func(object metav1.ObjectMeta, version string, replicas int32) *clusterv1.MachineSet {
		set := &clusterv1.MachineSet{ObjectMeta: object, Spec: clusterv1.MachineSetSpec{ClusterName: "prod", Replicas: &replicas}}
		set.Spec.Template.Spec.Version = version
		return set
	}
	machine := func(object metav1.ObjectMeta, generation int, role v1alpha1.Role) *clusterv1.Machine {
		m := &clusterv1.Machine{ObjectMeta: object, Spec: clusterv1.MachineSpec{ClusterName: "prod"}}
		m.Labels[v1alpha1.GenerationLabel], m.Labels[v1alpha1.RoleLabel] = strconv.Itoa(generation), string(role)
		m.Labels[v1alpha1.PlacementGroupLabel] = "pg-" + strconv.Itoa(generation)
		m.Labels[v1alpha1.GuardedLabel] = "true"
		m.Status.NodeRef.Name = m.Name
		for _, condition := range []string{clusterv1.MachineNodeReadyCondition, clusterv1.MachineUpToDateCondition, v1alpha1.PassedCondition} {
			m.Status.Conditions = append(m.Status.Conditions, metav1.Condition{Type: condition, Status: metav1.ConditionTrue})
		}
		return m
	}
	worker := func(name, set string) metav1.ObjectMeta {
		return owned(name, clusterv1.GroupVersion, "MachineSet", set)
	}
	ofMD := func(name string) metav1.ObjectMeta {
		return owned(name, clusterv1.GroupVersion, "MachineDeployment", "md")
	}

	cluster := &clusterv1.Cluster{ObjectMeta: ofProd("prod")}
	cluster.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{APIGroup: controlplanev1.GroupVersion.Group, Kind: "KubeadmControlPlane", Name: "cp"}
	member := machine(owned("member", controlplanev1.GroupVersion, "KubeadmControlPlane", "cp"), 1, v1alpha1.RoleIncumbent)
	member.Labels[clusterv1.MachineControlPlaneLabel] = ""
	md := &clusterv1.MachineDeployment{ObjectMeta: ofProd("md"), Spec: clusterv1.MachineDeploymentSpec{ClusterName: "prod", Replicas: new(int32(2))}}
	md.Spec.Template.Spec.Version = "v1.34.0"
	md.Spec.Rollout.Strategy.Type = clusterv1.RollingUpdateMachineDeploymentStrategyType
	md.Spec.Rollout.Strategy.RollingUpdate.MaxSurge, md.Spec.Rollout.Strategy.RollingUpdate.MaxUnavailable = new(intstr.FromInt32(1)), new(intstr.FromInt32(0))
	gate := &v1alpha1.RolloutGate{ObjectMeta: ofProd("prod"), Spec: v1alpha1.RolloutGateSpec{ClusterName: "prod", DefaultSteps: v1alpha1.DefaultStepsDisabled}}

	c := fake.NewClientBuilder().WithScheme(fuzzScheme).WithStatusSubresource(&v1alpha1.MachineRollout{}).WithObjects(
		cluster, gate, md, member, &controlplanev1.KubeadmControlPlane{ObjectMeta: ofProd("cp")},
		set(ofMD("old"), "v1.33.0", 1), set(ofMD("new"), "v1.34.0", 1), set(ofProd("alone"), "v1.34.0", 1),
		machine(worker("a", "old"), 1, v1alpha1.RoleIncumbent), machine(worker("b", "old"), 1, v1alpha1.RoleIncumbent),
		machine(worker("c", "new"), 2, v1alpha1.RoleReplacement),
	).Build()
	s := &cacheScene{sharedGroups: &sharedGroups{t: t, client: c, gate: gate, events: &events.FakeRecorder{}}, user: machineSetController}
	read := s.read()
	for i, rollout := range read.Assess(time.Now()) {
		s.must(read.Owners[i].StoreSpec(t.Context(), c, rollout.Spec()))
	}
	s.admit(infraStamper{s.replica(interceptor.Funcs{})}, infraMachineOf("alone"), false) // This records its generation.
	s.catchUp()
	return s
}

func (s *cacheScene) read() *inventory.Cluster {
	fleet, err := inventory.Get(s.t.Context(), s.client, prodKey)
	s.must(err)
	return fleet.Clusters[0]
}

func (s *cacheScene) catchUp() { s.cache = frozen{s.read()} }

// change edits an object behind the cache's back.
func change[T client.Object](s *cacheScene, name string, object T, edit func(T)) {
	s.must(s.client.Get(s.t.Context(), client.ObjectKey{Namespace: "fleet", Name: name}, object))
	edit(object)
	s.must(s.client.Update(s.t.Context(), object))
}

func (s *cacheScene) server() *stamper {
	s.liveReads.Store(0)
	s.faults.Get = func(ctx context.Context, c client.WithWatch, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
		if _, whole := object.(*clusterv1.Cluster); whole {
			s.liveReads.Add(1)
		}
		return c.Get(ctx, key, object, options...)
	}
	server := s.replica(s.faults)
	server.owners.cached = s.cache
	return server
}

func (s *cacheScene) mayDelete(name string) bool {
	raw, err := json.Marshal(s.read().Owner(mdRef).Machine(name))
	s.must(err)
	server := s.server()
	g := &guard{owners: server.owners, decoder: server.decoder, recorder: s.events, failsClosed: !s.failsOpen}
	return g.Handle(s.t.Context(), admission.Request{AdmissionRequest: admissionv1.AdmissionRequest{
		OldObject: runtime.RawExtension{Raw: raw}, DryRun: &s.dryRun, UserInfo: authenticationv1.UserInfo{Username: s.user},
	}}).Allowed
}

func (s *cacheScene) pause(paused bool) {
	change(s, "prod", &clusterv1.Cluster{}, func(c *clusterv1.Cluster) {
		if c.Annotations = nil; paused {
			c.Annotations = map[string]string{v1alpha1.PausedAnnotation: "freeze"}
		}
	})
}

// hold leaves a's denial on record, and in the cache.
func (s *cacheScene) hold() {
	s.pause(true)
	s.catchUp()
	s.mayDelete("a")
	s.catchUp()
}

func (s *cacheScene) unnumber(name string) {
	delete(s.cache.cluster.Owner(mdRef).Machine(name).Labels, v1alpha1.GenerationLabel)
}

func TestWhichDeletionsAreDecidedFromTheCache(t *testing.T) {
	type outcome struct{ allowed, reserved, live, written bool }
	admitted, denied := outcome{allowed: true, reserved: true, live: true, written: true}, outcome{live: true, written: true}
	for name, c := range map[string]struct {
		arrange func(*cacheScene)
		want    outcome
	}{
		"a controller's admission":   {func(*cacheScene) {}, outcome{allowed: true, reserved: true, written: true}},
		"a denial that is on record": {(*cacheScene).hold, outcome{}},

		"no cache to trust":       {func(s *cacheScene) { s.cache = frozen{} }, admitted},
		"an owner that it lacks":  {func(s *cacheScene) { s.cache.cluster.Owners = nil }, admitted},
		"a record that it lacks":  {func(s *cacheScene) { s.cache.cluster.Owner(mdRef).Record = nil }, admitted},
		"a Machine that it lacks": {func(s *cacheScene) { md := s.cache.cluster.Owner(mdRef); md.Machines = md.Machines[1:] }, admitted},
		"an unnumbered Machine":   {func(s *cacheScene) { s.unnumber("b") }, admitted},
		"a dry run":               {func(s *cacheScene) { s.dryRun = true }, outcome{allowed: true, live: true}},
		"a first denial":          {func(s *cacheScene) { s.pause(true); s.catchUp() }, denied},
		"a person who has paused": {func(s *cacheScene) { s.user = "alice"; s.pause(true) }, denied},
		"the end of a hold":       {func(s *cacheScene) { s.hold(); s.pause(false); s.catchUp() }, admitted},
		"a wake that it has yet to show": {func(s *cacheScene) {
			s.hold()
			s.pause(false)
			change(s, "a", &clusterv1.Machine{}, func(*clusterv1.Machine) {})
		}, admitted},
		"a budget that another replica has spent": {func(s *cacheScene) {
			behind := s.read()
			s.mayDelete("b")
			s.cache = frozen{behind}
		}, denied},
		"Machines that were checked again": {func(s *cacheScene) {
			md := s.read().Owner(mdRef)
			s.must(md.StoreStatus(s.t.Context(), s.client, v1alpha1.MachineRolloutStatus{Recheck: &v1alpha1.Recheck{State: v1alpha1.RecheckDone}}))
			s.catchUp()
		}, admitted},
		"a budget that other owners share": {func(s *cacheScene) {
			change(s, "prod", s.gate, func(g *v1alpha1.RolloutGate) { g.Spec.MaxDeleting = new(int32(1)) })
			s.catchUp()
		}, admitted},
		"a reservation that can't be written": {func(s *cacheScene) {
			s.faults.SubResourcePatch = func(context.Context, client.Client, string, client.Object, client.Patch, ...client.SubResourcePatchOption) error {
				return errors.New("etcd is full")
			}
		}, outcome{live: true}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newCacheScene(t)
			c.arrange(s)
			before := s.read().Owner(mdRef).Record
			got := outcome{allowed: s.mayDelete("a"), live: s.liveReads.Load() > 0}
			after := s.read().Owner(mdRef).Record
			got.written = after.ResourceVersion != before.ResourceVersion
			for _, reservation := range after.Status.Reservations {
				got.reserved = got.reserved || reservation.Machine == "a"
			}
			if got != c.want {
				t.Errorf("got %+v, want %+v", got, c.want)
			}
		})
	}
}

func TestWhichNewObjectsAreLabelledFromTheCache(t *testing.T) {
	nothing := func(*cacheScene) {}
	recorded := func(s *cacheScene) *v1alpha1.MachineRollout { return s.cache.cluster.Owner(mdRef).Record }
	for name, c := range map[string]struct {
		arrange func(*cacheScene)
		// maker is the MachineSet, or cp.
		maker, want string
		live        bool
	}{
		"a worker of the current MachineSet": {nothing, "new", "2 pg-2 hinted", false},
		"a control plane's repair":           {nothing, "cp", "1 pg-1 hinted", false},

		"no cache to trust":          {func(s *cacheScene) { s.cache = frozen{} }, "new", "2 pg-2 hinted", true},
		"a MachineSet that it lacks": {func(s *cacheScene) { s.cache.cluster.Owner(mdRef).Sets = nil }, "new", "2 pg-2 hinted", true},
		"a record that it lacks":     {func(s *cacheScene) { s.cache.cluster.Owner(mdRef).Record = nil }, "new", "2 pg-2 hinted", true},
		"a record that is behind":    {func(s *cacheScene) { recorded(s).Spec.LastGeneration = 1 }, "new", "2 pg-2 hinted", true},
		"an unnumbered Machine":      {func(s *cacheScene) { s.unnumber("b") }, "new", "2 pg-2 hinted", true},
		"an outdated MachineSet":     {nothing, "old", "1 pg-1 hinted", true},
		"a MachineSet of its own":    {nothing, "alone", "1 fleet-alone-1 hinted", true},
		"a group that is only claimed": {func(s *cacheScene) {
			md := s.cache.cluster.Owner(mdRef)
			md.Machines, md.Record.Spec.Generations[1].PlacementMode = md.Machines[:2], ""
		}, "new", "2 pg-2 hinted", true},
		"an outdated MachineSet whose Machines it lacks": {func(s *cacheScene) {
			md := s.cache.cluster.Owner(mdRef)
			md.Machines, md.Set("old").Spec.Replicas = md.Machines[2:], new(int32(0))
		}, "new", "2 pg-2 hinted", true},
		"a control plane that has just begun to roll": {func(s *cacheScene) {
			change(s, "member", &clusterv1.Machine{}, func(m *clusterv1.Machine) {
				m.Status.Conditions[1].Status, m.Status.Conditions[1].Reason = metav1.ConditionFalse, clusterv1.MachineNotUpToDateReason
			})
		}, "cp", "2 fleet-cp-2 hinted", true},
		"a control plane that can't be read again": {func(s *cacheScene) {
			s.cache.cluster.Owners[0].Machines[0].Namespace = "elsewhere"
		}, "cp", "1 pg-1 hinted", true},
		"a control plane whose Machine has just gone": {func(s *cacheScene) {
			s.must(s.client.Delete(s.t.Context(), &clusterv1.Machine{ObjectMeta: ofProd("member")}))
		}, "cp", "1 pg-1 hinted", true},
		"a record that has changed, and needs fixing": {func(s *cacheScene) {
			recorded(s).OwnerReferences = nil
			change(s, recorded(s).Name, &v1alpha1.MachineRollout{}, func(*v1alpha1.MachineRollout) {})
		}, "new", "2 pg-2 hinted", true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newCacheScene(t)
			c.arrange(s)
			infra := infraMachineOf(c.maker)
			if c.maker == "cp" {
				infra.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: controlplanev1.GroupVersion.String(), Kind: "KubeadmControlPlane", Name: "cp"}})
			}
			s.admit(infraStamper{s.server()}, infra, false)
			if s.want(infra, c.want); s.liveReads.Load() > 0 != c.live {
				t.Errorf("the Cluster was read %d times", s.liveReads.Load())
			}
		})
	}
}
