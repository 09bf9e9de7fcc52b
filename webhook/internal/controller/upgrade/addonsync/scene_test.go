package addonsync

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/events"
	clocktesting "k8s.io/utils/clock/testing"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/yaml"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
)

const (
	oldVersion, newVersion = "v1.33.2", "v1.34.0"

	proxy   = "---\n{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: 'proxy-${KUBERNETES_VERSION_NAME}', namespace: sys}}\n"
	dns     = "---\n{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: 'dns-${KUBERNETES_VERSION_NAME}', namespace: sys, labels: {tag: '${TAG}'}}}\n"
	account = "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: shared, namespace: sys}}\n"
	// refused is an object that the scene's workload cluster doesn't take.
	refused = "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: refused, namespace: sys}}\n"

	proxyAddon = "{name: proxy, configMaps: [{name: proxy}]}"
	dnsAddon   = "{name: dns, configMaps: [{name: dns}], versions: [{version: v1.33, values: {TAG: a}}]}"
)

// scene is the Cluster fleet/prod, with one Machine of the old version.
type scene struct {
	t                    *testing.T
	clock                *clocktesting.FakeClock
	keeper               *Keeper
	management, workload client.WithWatch
	cluster              *clusterv1.Cluster
	gates                []*v1alpha1.RolloutGate
	requested            []string
	// writes counts the Keeper's, but for dry runs. If down is set, all its requests fail.
	writes int
	down   bool
	// typo is which unknown field the cluster last named in an object called misspelt.
	typo int
}

func newScene(t *testing.T, addons ...string) *scene {
	t.Helper()
	s := &scene{t: t, clock: clocktesting.NewFakeClock(time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC))}
	s.cluster = &clusterv1.Cluster{ObjectMeta: inFleet("prod"), Status: clusterv1.ClusterStatus{ObservedGeneration: 1}}
	s.management = fake.NewClientBuilder().WithScheme(inventory.NewScheme()).WithObjects(s.cluster).Build()
	s.workload = fake.NewClientBuilder().WithRESTMapper(testrestmapper.TestOnlyStaticRESTMapper(clientgoscheme.Scheme)).Build()
	s.restart()
	s.addMachine(oldVersion)
	s.setManifests("proxy", proxy+account)
	s.setManifests("dns", dns)
	s.addGate("g", v1alpha1.ModeEnforce, addons...)
	return s
}

func inFleet(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "fleet", Name: name} }

func (s *scene) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *scene) restart() {
	s.keeper = &Keeper{management: s.management, recorder: events.NewFakeRecorder(100), clock: s.clock}
}

func (s *scene) addGate(name string, mode v1alpha1.Mode, addons ...string) {
	s.t.Helper()
	gate := &v1alpha1.RolloutGate{ObjectMeta: inFleet(name), Spec: v1alpha1.RolloutGateSpec{Mode: mode}}
	s.must(yaml.UnmarshalStrict([]byte("["+strings.Join(addons, ",")+"]"), &gate.Spec.Addons))
	s.gates = append(s.gates, gate)
}

func (s *scene) setManifests(name, text string) {
	s.t.Helper()
	configMap := &corev1.ConfigMap{ObjectMeta: inFleet(name)}
	s.must(client.IgnoreAlreadyExists(s.management.Create(s.t.Context(), configMap)))
	configMap.Data = map[string]string{"a.yaml": text}
	s.must(s.management.Update(s.t.Context(), configMap))
}

func (s *scene) addMachine(version string) {
	s.t.Helper()
	machine := &clusterv1.Machine{ObjectMeta: inFleet(version), Spec: clusterv1.MachineSpec{ClusterName: "prod", Version: version}}
	machine.Labels = map[string]string{clusterv1.ClusterNameLabel: "prod"}
	s.must(s.management.Create(s.t.Context(), machine))
}

func (s *scene) deleteMachine(version string) {
	s.t.Helper()
	s.must(s.management.Delete(s.t.Context(), &clusterv1.Machine{ObjectMeta: inFleet(version)}))
}

func (s *scene) target() Target {
	s.t.Helper()
	fleet, err := inventory.Get(s.t.Context(), s.management, client.ObjectKeyFromObject(s.cluster))
	s.must(err)
	workload := interceptor.NewClient(s.workload, interceptor.Funcs{
		List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
			if s.down {
				return errors.New("dial tcp: connection refused")
			}
			return c.List(ctx, list, options...)
		},
		Create: func(ctx context.Context, c client.WithWatch, object client.Object, options ...client.CreateOption) error {
			s.writes++
			return c.Create(ctx, object, options...)
		},
		Update: func(ctx context.Context, c client.WithWatch, object client.Object, options ...client.UpdateOption) error {
			s.writes++
			return c.Update(ctx, object, options...)
		},
		Delete: func(ctx context.Context, c client.WithWatch, object client.Object, options ...client.DeleteOption) error {
			s.writes++
			return c.Delete(ctx, object, options...)
		},
		Apply: func(ctx context.Context, c client.WithWatch, object runtime.ApplyConfiguration, options ...client.ApplyOption) error {
			switch {
			case object.(metav1.Object).GetName() == "refused":
				return apierrors.NewBadRequest("not\nthat")
			case object.(metav1.Object).GetName() == "misspelt":
				s.typo++
				return apierrors.NewInternalError(fmt.Errorf("failed to create typed patch object: .typo%d: field not declared in schema", s.typo))
			case len((&client.ApplyOptions{}).ApplyOptions(options).DryRun) > 0:
				return nil
			}
			s.writes++
			return c.Apply(ctx, object, options...)
		},
	})
	return Target{Cluster: fleet.Clusters[0], Gates: s.gates, Requested: s.requested, Workload: steps.Workload{Cached: workload, Live: workload}}
}

// keep makes a pass, and requires the problems, each as "version: problem".
func (s *scene) keep(want ...string) {
	s.t.Helper()
	s.clock.Step(restInterval)
	var got []string
	for version, problem := range s.keeper.Keep(s.t.Context(), s.target()).Problems {
		got = append(got, version+": "+problem)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		s.t.Fatalf("the problems are\n%s\nnot\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// keepUnwritten is keep for a pass that mustn't write.
func (s *scene) keepUnwritten(want ...string) {
	s.t.Helper()
	s.writes = 0
	if s.keep(want...); s.writes > 0 {
		s.t.Fatalf("there were %d writes", s.writes)
	}
}

// has requires the names of the workload cluster's DaemonSets, ServiceAccounts and Namespaces.
func (s *scene) has(want string) {
	s.t.Helper()
	var names []string
	for _, list := range []client.ObjectList{&appsv1.DaemonSetList{}, &corev1.ServiceAccountList{}, &corev1.NamespaceList{}} {
		s.must(s.workload.List(s.t.Context(), list))
		s.must(meta.EachListItem(list, func(object runtime.Object) error {
			names = append(names, object.(metav1.Object).GetName())
			return nil
		}))
	}
	if slices.Sort(names); fmt.Sprint(names) != "["+want+"]" {
		s.t.Fatalf("the cluster has %v, not [%s]", names, want)
	}
}

func (s *scene) daemonSet(name string) *appsv1.DaemonSet {
	s.t.Helper()
	set := &appsv1.DaemonSet{}
	s.must(s.workload.Get(s.t.Context(), client.ObjectKey{Namespace: "sys", Name: name}, set))
	return set
}
