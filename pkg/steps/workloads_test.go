package steps

import (
	"errors"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// The Node to be drained is "new". The rollout began an hour ago, after "older" and before "fresh".
const here = "new"

var webSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}

func ago(d time.Duration) metav1.Time { return metav1.NewTime(noon.Add(-d)) }

func controlledBy(kind, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: name, Controller: new(true)}}
}

type podEdit = func(*corev1.Pod)

func webPod(name, node string, edits ...podEdit) *corev1.Pod {
	pod := daemonPod("web", node, true)
	pod.Namespace, pod.Name, pod.OwnerReferences = "shop", name, controlledBy("ReplicaSet", "web-1")
	pod.Status.Phase, pod.Status.Conditions[0].LastTransitionTime = corev1.PodRunning, ago(time.Minute)
	for _, edit := range edits {
		edit(pod)
	}
	return pod
}

func unreadyFor(d time.Duration) podEdit {
	return func(p *corev1.Pod) {
		p.Status.Conditions[0].Status, p.Status.Conditions[0].LastTransitionTime = corev1.ConditionFalse, ago(d)
	}
}

func of(kind string) podEdit {
	return func(p *corev1.Pod) { p.OwnerReferences = controlledBy(kind, "web") }
}

func bare(p *corev1.Pod) { p.OwnerReferences = nil }

func drainLabel(value string) podEdit {
	return func(p *corev1.Pod) { p.Labels[clusterv1.PodDrainLabel] = value }
}

func web(replicas int32, edits ...func(*appsv1.Deployment)) client.Object {
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}, Spec: appsv1.DeploymentSpec{Replicas: &replicas, Selector: webSelector}}
	for _, edit := range edits {
		edit(d)
	}
	return d
}

func statefulWeb(replicas int32) client.Object {
	return &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}, Spec: appsv1.StatefulSetSpec{Replicas: &replicas, Selector: webSelector}}
}

func budget(healthy, desired, expected int32, edits ...func(*policyv1.PodDisruptionBudget)) client.Object {
	b := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "pdb"},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: webSelector},
		Status:     policyv1.PodDisruptionBudgetStatus{CurrentHealthy: healthy, DesiredHealthy: desired, ExpectedPods: expected, DisruptionsAllowed: max(healthy-desired, 0)},
	}
	for _, edit := range edits {
		edit(b)
	}
	return b
}

func drainRule(name string, behavior clusterv1.MachineDrainRuleDrainBehavior, edits ...func(*clusterv1.MachineDrainRuleSpec)) client.Object {
	rule := &clusterv1.MachineDrainRule{ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: name}}
	rule.Spec.Drain.Behavior = behavior
	for _, edit := range edits {
		edit(&rule.Spec)
	}
	return rule
}

func drainScene(t *testing.T, fields string, objects ...client.Object) *scene {
	t.Helper()
	older, fresh := readyNode("older"), readyNode("fresh")
	older.CreationTimestamp, fresh.CreationTimestamp = ago(24*time.Hour), ago(55*time.Minute)
	s := newScene(t, "beforeDelete: [{name: apps, workloads: {"+fields+"}}]", append(objects, older, fresh,
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop", Labels: map[string]string{"team": "shop"}}},
		&appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web-1", OwnerReferences: controlledBy("Deployment", "web")}})...)
	s.target.Owner = model.Owner{MaxSurge: 1, Machines: []model.Machine{{Role: v1alpha1.RoleReplacement, Created: noon.Add(-time.Hour)}}}
	s.target.Leaving.Insert("leaving")
	return s
}

func TestWorkloadsHoldWhileTheDrainWouldHurt(t *testing.T) {
	type objects = []client.Object
	const (
		short    = "False apps: Deployment shop/web has 0 Pods available on the Nodes that stay, want 1"
		spent    = "False apps: PodDisruptionBudget shop/pdb allows no disruption: 1 Pods are healthy, want 2"
		blocked  = "False apps: Pod shop/a matches blockingPods, and must end or leave"
		blocking = "blockingPods: {matchLabels: {app: web}}"
		patient  = "stuckWorkloads: Wait"
	)
	a := func(edits ...podEdit) client.Object { return webPod("a", here, edits...) }
	timedOut := func(d *appsv1.Deployment) {
		d.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionFalse}}
	}
	ofAnAddon := func(d *appsv1.Deployment) { d.Labels = map[string]string{v1alpha1.AddonVersionLabel: "v1.33.2"} }
	refusedFor := func(age time.Duration) func(*appsv1.Deployment) {
		return func(d *appsv1.Deployment) {
			d.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentReplicaFailure, Status: corev1.ConditionTrue, LastTransitionTime: ago(age)}}
		}
	}
	terminating := func(age time.Duration) client.Object {
		return webPod("b", "older", of("StatefulSet"), func(p *corev1.Pod) { p.DeletionTimestamp, p.Finalizers = new(ago(age)), []string{"example.com/stuck"} })
	}
	forTeam := func(team string) func(*clusterv1.MachineDrainRuleSpec) {
		return func(s *clusterv1.MachineDrainRuleSpec) {
			s.Pods = []clusterv1.MachineDrainRulePodSelector{{Selector: webSelector, NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"team": team}}}}
		}
	}
	for name, c := range map[string]struct {
		fields  string
		objects objects
		want    string
	}{
		"an empty Node":                {"", nil, "True"},
		"available elsewhere":          {"", objects{web(2), a(), webPod("b", "fresh")}, "True"},
		"a replica is missing":         {"", objects{web(2), a()}, short},
		"a replica is starting":        {"", objects{web(2), a(), webPod("b", "older", unreadyFor(time.Minute))}, short},
		"a replica is on its way out":  {"", objects{web(2), a(), webPod("b", "leaving")}, short},
		"a replica is barely Ready":    {"", objects{web(2, func(d *appsv1.Deployment) { d.Spec.MinReadySeconds = 90 }), a(), webPod("b", "fresh")}, short},
		"a replica fails on new Nodes": {"", objects{web(2), a(), webPod("b", "fresh", unreadyFor(50*time.Minute))}, short},
		"a replica found no place":     {"", objects{web(2), a(), webPod("b", "", unreadyFor(50*time.Minute))}, short},
		"a StatefulSet":                {"", objects{statefulWeb(2), a(of("StatefulSet"))}, "False apps: StatefulSet shop/web has 0 Pods available…"},
		"left out":                     {"except: [shop/web, shop/pdb]", objects{web(2), a(), budget(1, 1, 2)}, "True"},

		"a single replica":              {"", objects{web(1), a()}, "True"},
		"a single replica, waited for":  {patient, objects{web(1), a()}, short},
		"all replicas here":             {"", objects{web(2), a(), webPod("b", here)}, "True"},
		"nothing Ready to lose":         {"", objects{web(2), a(unreadyFor(0))}, "True"},
		"broken before the rollout":     {"", objects{web(2), a(), webPod("b", "", unreadyFor(2*time.Hour))}, "True"},
		"broken on an old Node":         {"", objects{web(2), a(), webPod("b", "older", unreadyFor(6*time.Minute))}, "True"},
		"not broken for long enough":    {"brokenAfter: 10m", objects{web(2), a(), webPod("b", "older", unreadyFor(6*time.Minute))}, short},
		"broken, waited for":            {patient, objects{web(2), a(), webPod("b", "", unreadyFor(2*time.Hour))}, short},
		"one broken and one missing":    {"", objects{web(3), a(), webPod("b", "", unreadyFor(2*time.Hour))}, short},
		"one broken stops the next":     {"", objects{statefulWeb(3), a(of("StatefulSet")), webPod("b", "", unreadyFor(2*time.Hour))}, "True"},
		"past its deadline":             {"", objects{web(2, timedOut), a()}, "True"},
		"past its deadline, waited for": {patient, objects{web(2, timedOut), a()}, short},

		"an add-on's Deployment": {patient, objects{web(2, ofAnAddon), a()}, "True"},
		"an add-on's budget":     {"", objects{web(2, ofAnAddon), budget(1, 1, 2), a()}, spent},

		"refused before the rollout":     {"", objects{web(2, refusedFor(2*time.Hour)), a()}, "True"},
		"refused since a drain":          {"", objects{web(2, refusedFor(50*time.Minute)), a()}, short},
		"terminating before the rollout": {"", objects{statefulWeb(3), budget(1, 1, 2), a(of("StatefulSet")), terminating(2 * time.Hour)}, "True"},
		"terminating, but not for long":  {"brokenAfter: 3h", objects{statefulWeb(2), a(of("StatefulSet")), terminating(2 * time.Hour)}, "False apps: StatefulSet…"},
		"terminating since a drain":      {"", objects{statefulWeb(2), a(of("StatefulSet")), terminating(50 * time.Minute)}, "False apps: StatefulSet…"},

		"a budget with room":           {"", objects{budget(2, 1, 2), a()}, "True"},
		"a spent budget":               {"", objects{budget(1, 1, 2), a()}, spent},
		"a budget about to be spent":   {"", objects{budget(2, 1, 2), a(), webPod("b", "leaving")}, spent},
		"a budget of other Pods":       {"", objects{budget(1, 1, 2), webPod("b", "older")}, "True"},
		"a budget not yet seen":        {"", objects{budget(0, 0, 0, func(b *policyv1.PodDisruptionBudget) { b.Generation = 1 }), a()}, "False apps: PodDisruptionBudget shop/pdb allows no disruption until…"},
		"an intact budget's sick Pod":  {"", objects{budget(1, 1, 2), a(unreadyFor(0))}, "True"},
		"a breached budget's sick Pod": {"", objects{budget(0, 1, 2), a(unreadyFor(0))}, "False apps: PodDisruptionBudget…"},
		"a budget that never allows":   {"", objects{budget(1, 1, 1), a()}, "True"},
		"the same, waited for":         {patient, objects{budget(1, 1, 1), a()}, spent},
		"a budget spent on the broken": {"", objects{budget(1, 1, 2), a(), webPod("b", "", unreadyFor(2*time.Hour))}, "True"},

		"a bare Pod":             {"", objects{a(bare)}, "True"},
		"a bare Pod, waited for": {"barePods: Wait", objects{a(bare)}, "False apps: Pod shop/a has no controller, and must end or leave"},
		"a Job":                  {"", objects{a(of("Job"))}, "True"},
		"a Job, waited for":      {"runningJobs: Wait", objects{a(of("Job"))}, "False apps: Job shop/web is running on the Node, and must end"},
		"a Job that has ended":   {"runningJobs: Wait", objects{a(of("Job"), func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded })}, "True"},

		"a blocking Pod":          {blocking, objects{a()}, blocked},
		"a static Pod":            {blocking, objects{a(func(p *corev1.Pod) { p.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: ""} })}, "True"},
		"a daemon":                {blocking, objects{a(of("DaemonSet")), &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}}}, "True"},
		"an orphaned daemon":      {blocking, objects{a(of("DaemonSet"))}, blocked},
		"labelled skip":           {blocking, objects{a(drainLabel("skip")), drainRule("a", "Drain")}, "True"},
		"left to complete":        {"barePods: Wait", objects{a(bare, drainLabel("wait-completed")), budget(1, 1, 2)}, "True"},
		"left to complete, holds": {blocking, objects{a(drainLabel("wait-completed"))}, blocked},
		"a rule skips it":         {blocking, objects{a(), drainRule("a", "Skip", forTeam("shop"))}, "True"},
		"a rule for other Pods":   {blocking, objects{a(), drainRule("a", "Skip", forTeam("bank"))}, blocked},
		"the first rule by name":  {blocking, objects{a(), drainRule("b", "Skip"), drainRule("a", "Drain")}, blocked},
		"a rule for other Clusters": {blocking, objects{a(), drainRule("a", "Skip", func(s *clusterv1.MachineDrainRuleSpec) {
			s.Machines = []clusterv1.MachineDrainRuleMachineSelector{{ClusterSelector: webSelector}}
		})}, blocked},
	} {
		t.Run(name, func(t *testing.T) { drainScene(t, c.fields, c.objects...).wantIn(BeforeDelete, c.want) })
	}
}

func TestWorkloadsWaitForTheLastDrainToLand(t *testing.T) {
	s := drainScene(t, "", web(2), webPod("a", here), webPod("b", "", unreadyFor(0)))
	s.wantIn(BeforeDelete, "False apps: Deployment shop/web…")
	s.put(webPod("b", "fresh"))
	s.wantIn(BeforeDelete, "True")
	s.put(webPod("b", "fresh", unreadyFor(0)))
	s.clock.Step(24 * time.Hour)
	s.wantIn(BeforeDelete, "False apps: Deployment shop/web…")

	s.target.Machine.Annotations = map[string]string{clusterv1.ExcludeNodeDrainingAnnotation: ""}
	s.wantIn(BeforeDelete, "True")
}

func TestWorkloadsBlameADrainThatCameBeforeTheFirstReplacement(t *testing.T) {
	s := drainScene(t, "", web(2), webPod("a", here), webPod("b", "", unreadyFor(61*time.Minute)))
	s.wantIn(BeforeDelete, "True")
	s.target.Owner.MaxSurge = 0
	s.wantIn(BeforeDelete, "False apps: Deployment shop/web…")
}

func TestWorkloadsAreUnknownWhenBudgetsCantBeRead(t *testing.T) {
	s := drainScene(t, "", webPod("a", here))
	s.failReads(func(into metav1.Common) error {
		if _, budgets := into.(*policyv1.PodDisruptionBudgetList); budgets {
			return errors.New("no budgets today")
		}
		return nil
	})
	s.wantIn(BeforeDelete, "Unknown apps: no budgets today")
}

func TestWorkloadsBlameADrainThatCameBeforeAFix(t *testing.T) {
	s := drainScene(t, "", web(2), webPod("a", here), webPod("b", "", unreadyFor(50*time.Minute)))
	s.target.Owner.Machines[0].Created = noon.Add(-10 * time.Minute)
	s.wantIn(BeforeDelete, "True")
	s.target.RolloutBegan = noon.Add(-time.Hour)
	s.wantIn(BeforeDelete, "False apps: Deployment shop/web…")
}
