package upgrade

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	clocktesting "k8s.io/utils/clock/testing"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
	"github.com/rollout-gate/rollout-gate/webhook/internal/controller/upgrade/addonsync"
	"github.com/rollout-gate/rollout-gate/webhook/internal/workload"
)

const next = "v1.34.0"

// connection is a cluster cache that has a client for the workload cluster, or has failed to get one, or has yet to try.
type connection struct {
	clustercache.ClusterCache
	workload client.Client
	untried  bool
}

func (c *connection) GetClient(context.Context, client.ObjectKey) (client.Client, error) {
	if c.workload == nil {
		return nil, clustercache.ErrClusterNotConnected
	}
	return c.workload, nil
}

func (c *connection) GetUncachedClient(ctx context.Context, cluster client.ObjectKey) (client.Client, error) {
	return c.GetClient(ctx, cluster)
}

func (*connection) GetRESTConfig(context.Context, client.ObjectKey) (*rest.Config, error) {
	return &rest.Config{}, nil
}

func (c *connection) GetHealthCheckingState(context.Context, client.ObjectKey) clustercache.HealthCheckingState {
	if c.untried {
		return clustercache.HealthCheckingState{}
	}
	return clustercache.HealthCheckingState{LastProbeTime: time.Unix(1, 0)}
}

// scene is a Cluster that prepares a version under a gate with the step "backup", and the reconciler.
type scene struct {
	t *testing.T
	*reconciler
	clock      *clocktesting.FakeClock
	cluster    *clusterv1.Cluster
	kcp        *controlplanev1.KubeadmControlPlane
	record     *v1alpha1.MachineRollout
	gate       *v1alpha1.RolloutGate
	backups    atomic.Int32
	connection connection
	// addons is what keeping them comes to, and requested what they were last kept for.
	addons    addonsync.Outcome
	requested []string
}

func newScene(t *testing.T) *scene {
	in := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: "fleet", Name: name, UID: "uid", Labels: map[string]string{clusterv1.ClusterNameLabel: "prod"}}
	}
	owner := v1alpha1.OwnerReference{Kind: v1alpha1.KindKubeadmControlPlane, Name: "cp"}
	s := &scene{
		t: t, clock: clocktesting.NewFakeClock(time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)),
		cluster: &clusterv1.Cluster{ObjectMeta: in("prod")},
		kcp:     &controlplanev1.KubeadmControlPlane{ObjectMeta: in("cp"), Spec: controlplanev1.KubeadmControlPlaneSpec{Version: "v1.33.2"}},
		record:  &v1alpha1.MachineRollout{ObjectMeta: in("cp-kcp"), Spec: v1alpha1.MachineRolloutSpec{ClusterName: "prod", Owner: owner}},
	}
	s.cluster.Annotations = map[string]string{v1alpha1.PrepareVersionAnnotation: next}
	s.cluster.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{APIGroup: controlplanev1.GroupVersion.Group, Kind: string(owner.Kind), Name: owner.Name}
	endpoint := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { s.backups.Add(1) }))
	t.Cleanup(endpoint.Close)
	s.gate = &v1alpha1.RolloutGate{ObjectMeta: in("gate"), Spec: v1alpha1.RolloutGateSpec{ClusterName: "prod", BeforeUpgrade: []v1alpha1.Step{
		{Name: "backup", HTTP: &v1alpha1.HTTPStep{Method: v1alpha1.HTTPMethodPost, Endpoint: v1alpha1.Endpoint{URL: endpoint.URL}}},
	}}}

	api := fake.NewClientBuilder().WithScheme(inventory.NewScheme()).WithObjects(s.cluster, s.kcp, s.record, s.gate).WithStatusSubresource(s.record).Build()
	s.reconciler = &reconciler{
		cached: api, live: api, recorder: events.NewFakeRecorder(100), workloads: workload.NewClusters(&s.connection).For(name), engine: &steps.Engine{Clock: s.clock},
		keep: func(_ context.Context, target addonsync.Target) addonsync.Outcome {
			s.requested = target.Requested
			return s.addons
		},
	}
	s.must(s.engine.AllowedURLs.Set(endpoint.URL))
	return s
}

func (s *scene) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// settle checks three times, a second apart, and returns the last result. The engine remembers nothing between them.
func (s *scene) settle() (result ctrl.Result) {
	s.t.Helper()
	for range 3 {
		var err error
		s.clock.Step(time.Second)
		result, err = s.Reconcile(s.t.Context(), ctrl.Request{NamespacedName: client.ObjectKeyFromObject(s.cluster)})
		s.must(err)
	}
	for _, object := range []client.Object{s.cluster, s.kcp, s.record} {
		s.must(s.live.Get(s.t.Context(), client.ObjectKeyFromObject(object), object))
	}
	return result
}

func (s *scene) want(verdict string, backups int32) {
	s.t.Helper()
	s.settle()
	v := s.record.Status.Upgrade.Request.Verdict
	if got := strings.TrimSpace(string(v.Status) + " " + v.Message); got != verdict || s.backups.Load() != backups {
		s.t.Fatalf("got %q after %d backups, want %q after %d", got, s.backups.Load(), verdict, backups)
	}
}

func TestAnActionIsDoneOnceAndThenNothingIsWritten(t *testing.T) {
	s := newScene(t)
	s.want("True", 1)
	versions := func() string {
		return s.cluster.ResourceVersion + "/" + s.kcp.ResourceVersion + "/" + s.record.ResourceVersion
	}
	before := versions()
	s.clock.Step(100 * time.Hour)
	if s.want("True", 1); versions() != before {
		t.Errorf("the versions went from %s to %s", before, versions())
	}

	// A move drops the status.
	s.record.Status = v1alpha1.MachineRolloutStatus{}
	s.must(s.live.Status().Update(t.Context(), s.record))
	s.want("True", 1)
}

func TestAnActionIsNotDoneAgainAfterItsRecordIsDeleted(t *testing.T) {
	for name, askedAgain := range map[string]bool{"the next is empty": false, "a write has asked again": true} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.want("True", 1)
			s.must(s.live.Delete(t.Context(), s.record))
			request := *s.record.Spec.Upgrade
			s.record.UID, s.record.ResourceVersion, s.record.Annotations = "next", "", nil
			s.record.Spec.Upgrade, s.record.Status = nil, v1alpha1.MachineRolloutStatus{}
			if askedAgain {
				request.RequestedAt, request.SentAt = metav1.NewTime(s.clock.Now()), new(metav1.NewTime(s.clock.Now()))
				s.record.Spec.Upgrade = &request
			}
			s.must(s.live.Create(t.Context(), s.record))
			s.want("True", 1)
		})
	}
}

func TestAPostKeepsItsKeyInAnotherManagementCluster(t *testing.T) {
	keys := make(chan string, 100)
	busy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		keys <- r.Header.Get("Idempotency-Key")
		w.WriteHeader(http.StatusConflict)
	}))
	t.Cleanup(busy.Close)
	source, target := newScene(t), newScene(t)
	source.gate.Spec.BeforeUpgrade[0].HTTP.URL = busy.URL
	source.must(errors.Join(source.live.Update(t.Context(), source.gate), source.engine.AllowedURLs.Set(busy.URL), target.engine.AllowedURLs.Set(busy.URL)))
	source.settle()
	sent := len(keys)

	target.clock.Step(time.Hour)
	source.record.Status = v1alpha1.MachineRolloutStatus{}
	for _, object := range []client.Object{source.cluster, source.kcp, source.record, source.gate} {
		object.SetUID("moved")
		object.SetResourceVersion("")
		target.must(errors.Join(target.live.Delete(t.Context(), object), target.live.Create(t.Context(), object)))
	}
	target.settle()
	if sent == 0 || len(keys) == sent {
		t.Fatalf("the source sent %d POSTs, and the target %d", sent, len(keys)-sent)
	}
	for first := <-keys; len(keys) > 0; {
		if key := <-keys; key != first {
			t.Fatalf("the key went from %s to %s", first, key)
		}
	}
}

func TestNoActionStartsWhileClusterAPIIsPaused(t *testing.T) {
	s := newScene(t)
	s.cluster.Spec.Paused = new(true)
	s.must(s.live.Update(t.Context(), s.cluster))
	s.want("Unknown backup: Cluster API is paused", 0)
	s.cluster.Spec.Paused = nil
	s.must(s.live.Update(t.Context(), s.cluster))
	s.want("True", 1)
}

func TestAddonsComeBeforeTheSteps(t *testing.T) {
	s := newScene(t)
	s.connection.workload = fake.NewClientBuilder().Build()
	s.addons = addonsync.Outcome{Problems: map[string]string{next: "dns: refused"}, Again: time.Minute}
	s.want("False add-on dns: refused", 0)
	if result := s.settle(); result.RequeueAfter != time.Minute || !slices.Equal(s.requested, []string{next}) {
		t.Errorf("it returns %v, and keeps them for %v", result, s.requested)
	}
	s.addons = addonsync.Outcome{}
	s.want("True", 1)
}

var unreachable = addonsync.Outcome{Problems: map[string]string{next: "dns: " + steps.ErrUnreachable.Error()}}

func TestStepsStartThoughTheControlPlaneIsTooSickForItsAddons(t *testing.T) {
	s := newScene(t)
	s.addons = unreachable
	s.want("False add-on dns: the workload cluster is unreachable", 1)
	s.addons = addonsync.Outcome{}
	s.want("True", 1)
}

func TestARestartStartsNoActionAheadOfTheAddons(t *testing.T) {
	s := newScene(t)
	s.addons, s.connection.untried = unreachable, true
	s.want("False add-on dns: the workload cluster is unreachable", 0)
}

func TestASoakOutlastsARestartThatHasYetToReachTheAddons(t *testing.T) {
	s := newScene(t)
	s.gate.Spec.BeforeUpgrade = []v1alpha1.Step{{Name: "calm", Soak: &v1alpha1.SoakStep{Duration: metav1.Duration{Duration: time.Hour}}}}
	s.must(s.live.Update(t.Context(), s.gate))
	s.settle()
	s.clock.Step(time.Hour - 5*time.Second)
	s.addons, s.connection.untried = unreachable, true
	s.settle()
	s.addons, s.connection.untried = addonsync.Outcome{}, false
	s.want("True", 0)
}

// merging keeps one note for each key by which client-go merges Events.
type merging map[string]string

func (m merging) Eventf(regarding, _ runtime.Object, eventType, reason, action, note string, args ...any) {
	if key := fmt.Sprint(regarding.(client.Object).GetResourceVersion(), eventType, reason, action); m[key] == "" {
		m[key] = fmt.Sprintf(note, args...)
	}
}

func TestEachVersionsAddonFailureHasItsOwnEvent(t *testing.T) {
	s, recorded := newScene(t), merging{}
	s.recorder, s.addons = recorded, addonsync.Outcome{Problems: map[string]string{"v1.33.2": "dns: refused", next: "dns: no value"}}
	s.settle()
	for version, problem := range s.addons.Problems {
		if notes := slices.Collect(maps.Values(recorded)); !slices.Contains(notes, version+": "+problem) {
			t.Errorf("there is no Event for %s among %q", version, notes)
		}
	}
}

func TestNothingIsLeftOfARequestWhoseVersionIsWritten(t *testing.T) {
	s := newScene(t)
	s.want("True", 1)
	s.kcp.Spec.Version = next
	s.must(s.live.Update(t.Context(), s.kcp))
	if result := s.settle(); !result.IsZero() || s.record.Spec.Upgrade != nil || s.record.Status.Upgrade != nil || len(s.record.Annotations) > 0 {
		t.Errorf("it returns %v, and leaves %+v", result, s.record)
	}
}

func TestOnlyTheObjectThatHasTheVersionIsGuarded(t *testing.T) {
	s := newScene(t)
	guarded := func() string {
		return s.cluster.Labels[v1alpha1.GuardedLabel] + "/" + s.kcp.Labels[v1alpha1.GuardedLabel]
	}
	if s.settle(); guarded() != "/true" {
		t.Errorf("a plain Cluster and its control plane have %s", guarded())
	}
	s.cluster.Spec.Topology.Version = s.kcp.Spec.Version
	s.must(s.live.Update(t.Context(), s.cluster))
	if s.settle(); guarded() != "true/" {
		t.Errorf("a topology and its control plane have %s", guarded())
	}
}
