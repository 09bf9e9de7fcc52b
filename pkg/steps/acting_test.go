package steps

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

const (
	cniStep  = "{name: cni, daemonSets: {names: [sys/cni]}}"
	openStep = "{name: open, removeTaints: {keys: [closed]}}"
	soakStep = "{name: settle, soak: {duration: 2m}}"
	okStep   = "{name: ok, approval: {}}"

	cniFails = "False cni: sys/cni keeps crashing…"
	unsigned = "False ok: needs approval; run: kubectl rollout-gate approve m --step ok -n fleet"
)

func tolerant(p *corev1.PodSpec) {
	p.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
}

func (s *scene) wantTaints(want ...string) {
	s.t.Helper()
	var got []string
	for _, taint := range s.node().Spec.Taints {
		got = append(got, taint.Key)
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("the taints are %v, not %v", got, want)
	}
}

func (s *scene) approve() {
	s.t.Helper()
	_, err := Approve(s.list(), s.target.Machine, "ok", "fine")
	s.must(err)
}

func (s *scene) wantNodeLabels(want map[string]string) {
	s.t.Helper()
	if diff := cmp.Diff(want, s.target.Memory.NodeLabels()); diff != "" {
		s.t.Fatal(diff)
	}
}

func TestATaintIsLiftedInTurnAndLetsMoreDaemonsIn(t *testing.T) {
	s := newScene(t, "afterCreate: [{name: all, daemonSets: {selector: {}}}, "+openStep+"]", daemon("cni", tolerant), daemon("logs"))
	s.taint("closed", "theirs-later")
	s.want("False all: sys/cni has no Pod on the Node")
	s.wantTaints("closed", "theirs-later")

	s.put(daemonPod("cni", "new", true))
	s.want("Unknown open: lifting closed")
	s.wantTaints("theirs-later")

	s.taint()
	s.want("False all: sys/logs has no Pod on the Node")
	s.put(daemonPod("logs", "new", true))
	s.want("True")

	s.taint("closed")
	s.want("True")
	s.wantTaints("closed")
}

func TestLiftingATaintKeepsOneThatWasAddedMeanwhile(t *testing.T) {
	s := newScene(t, "afterCreate: ["+openStep+"]")
	s.taint("closed")
	s.target.Workload.Live = interceptor.NewClient(s.api, interceptor.Funcs{
		Patch: func(ctx context.Context, c client.WithWatch, o client.Object, patch client.Patch, options ...client.PatchOption) error {
			node := s.node()
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: "theirs"})
			s.must(c.Update(ctx, node))
			s.target.Workload.Live = s.api
			return c.Patch(ctx, o, patch, options...)
		},
	})
	s.want("Unknown open: lifting closed")
	s.wantTaints("closed", "theirs")
	s.want("Unknown open: lifting closed")
	s.want("True")
	s.wantTaints("theirs")
}

func (s *scene) wantSoakUntil(clock string) Outcome {
	s.t.Helper()
	outcome := s.want("False settle: soaking for 2m0s")
	wantEqual(s.t, outcome.Verdict.Step.Until.Format("15:04:05"), clock+":00")
	return outcome
}

func TestSoak(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(*scene)
		ends      string
	}{
		"nothing happens": {func(*scene) {}, "12:02"},
		"a step fails": {func(s *scene) {
			s.put(daemonPod("cni", "new", false))
			s.want(cniFails)
			s.put(daemonPod("cni", "new", true))
		}, "12:03"},
		"the cluster is unreachable": {func(s *scene) {
			s.failReads(func(metav1.Common) error { return ErrUnreachable })
			s.want("Unknown cni:…")
			s.target.Workload.Cached = s.api
		}, "12:02"},
		"a Pod restarts while no one looks": {func(s *scene) {
			pod := daemonPod("cni", "new", true)
			pod.Status.Conditions[0].LastTransitionTime = metav1.NewTime(s.clock.Now())
			s.put(pod)
		}, "12:03"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "afterCreate: ["+cniStep+", "+soakStep+"]", daemon("cni"), daemonPod("cni", "new", true))
			s.wantSoakUntil("12:02")
			s.clock.Step(time.Minute)
			c.meanwhile(s)
			s.clock.Step(s.wantSoakUntil(c.ends).Again - time.Second)
			s.wantSoakUntil(c.ends)
			s.clock.Step(time.Second)
			s.want("True")

			s.put(daemonPod("cni", "new", false))
			s.want(cniFails)
			s.put(daemonPod("cni", "new", true))
			s.want("True")
		})
	}
}

func TestTheNodeIsLabelledWhileAStepWaitsForAnAgent(t *testing.T) {
	s := newScene(t, "afterCreate: ["+cniStep+", "+okStep+"], beforeDelete: [{name: empty, node: {labels: {pool: none}}}]", daemon("cni"), daemonPod("cni", "new", false))
	s.want(cniFails)
	s.wantNodeLabels(map[string]string{})

	waiting := map[string]string{"waiting.rollout-gate.io/ok": "afterCreate"}
	s.put(daemonPod("cni", "new", true))
	s.want(unsigned)
	s.wantNodeLabels(waiting)

	// The agent's own Pod may be what fails, and taking the label away would evict it.
	s.put(daemonPod("cni", "new", false))
	s.want(cniFails)
	s.wantNodeLabels(waiting)

	s.put(daemonPod("cni", "new", true))
	s.approve()
	s.want("True")
	s.wantIn(BeforeDelete, "False empty:…")
	s.wantNodeLabels(map[string]string{"waiting.rollout-gate.io/empty": "beforeDelete"})
}

func TestAnApprovalIsNeededAgain(t *testing.T) {
	for name, end := range map[string]func(*scene){
		"after its validFor": func(s *scene) { s.clock.Step(s.want("True").Again) },
		"after a retry": func(s *scene) {
			_, err := Retry(s.list(), s.target.Machine, "ok")
			s.must(err)
		},
		"once it was forgotten": func(s *scene) {
			s.must(s.target.Tidy(s.t.Context(), nil))
			s.target.Memory.Store(s.target.Machine)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "afterCreate: [{name: ok, validFor: 1h, approval: {}}]")
			s.approve()
			s.want("True")
			s.clock.Step(59 * time.Minute)
			s.want("True")
			end(s)
			s.want(unsigned)
			s.approve()
			s.want("True")
		})
	}
}

func TestAMachineOlderThanTheGateOnlyHasItsTaintsLifted(t *testing.T) {
	s := newScene(t, "afterCreate: ["+okStep+", "+soakStep+", "+openStep+"], beforeDelete: [{name: retire, approval: {}}]")
	s.gates[0].CreationTimestamp = metav1.NewTime(noon.Add(time.Hour))
	s.taint("closed")
	s.want("Unknown open: lifting closed")
	s.want("True")
	s.wantIn(BeforeDelete, "False retire:…")
}

func TestAMoveDoesNotMakeAMachineOlderThanItsGate(t *testing.T) {
	s := newScene(t, "afterCreate: ["+okStep+"]")
	s.want(unsigned)
	s.target.Memory.Steps = nil
	s.target.Memory.Store(s.target.Machine)
	s.gates[0].CreationTimestamp = metav1.NewTime(noon.Add(time.Hour))
	s.want(unsigned)
}

func TestNoActionStartsWhileClusterAPIIsPaused(t *testing.T) {
	s := newScene(t, "afterCreate: ["+openStep+"]")
	s.taint("closed")
	s.target.Owner.CAPIPaused = true
	s.want("Unknown open: Cluster API is paused")
	s.wantTaints("closed")
}

func TestWhatAStepMadeGoesOnceItIsDone(t *testing.T) {
	thing := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: "sys", Name: "thing"}}
	s := newScene(t, "afterCreate: ["+okStep+"]", thing)
	exists := func() bool {
		return !apierrors.IsNotFound(s.api.Get(t.Context(), client.ObjectKeyFromObject(thing), thing))
	}
	memory := &Memory{}
	memory.set(s.list()[0].key(), progress{Made: made{APIVersion: "batch/v1", Kind: "Job", Namespace: "sys", Name: "thing"}})
	memory.Store(s.target.Machine)

	s.approve()
	if s.want("True"); !exists() {
		t.Fatal("it was deleted before the step was written down as done")
	}
	if s.want("True"); exists() || s.target.Memory.MadeSomething() {
		t.Fatal("it was left behind")
	}
}

func TestApproveAndRetrySayWhatIsWrong(t *testing.T) {
	s := newScene(t, "afterCreate: ["+cniStep+", "+okStep+"]")
	s.addGate("h", "afterCreate: ["+okStep+"]")
	approve := func(name string) error { _, err := Approve(s.list(), s.target.Machine, name, ""); return err }
	retry := func(name string) error { _, err := Retry(s.list(), s.target.Machine, name); return err }
	for want, err := range map[string]error{
		"several gates have a step ok: choose g/ok or h/ok":                approve("ok"),
		`there is no step "okay": the Machine's steps are cni, g/ok, h/ok`: approve("okay"),
		"step cni is a daemonSets step, not an approval":                   approve("g/cni"),
		"step cni only looks, and is checked again by itself":              retry("cni"),
		"no action is under way or has failed; name a step to do it again": retry(""),
	} {
		if err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAnEndpointsTroubleBreaksASoak(t *testing.T) {
	l := serve(t, inTurn(answering(200, ""), answering(500, ""), answering(200, "")))
	s := newScene(t, "afterCreate: [{name: ask, http: {url: '"+l.URL+"'}}, "+soakStep+"]")
	s.must(s.engine.AllowedURLs.Set(l.URL))
	s.want("False settle:…")
	s.clock.Step(10 * time.Minute)
	s.want("Unknown ask:…")
	s.wantSoakUntil("12:12")
}

func TestASoakOutlastsTheFirstCheckAfterARestart(t *testing.T) {
	l := serve(t, answering(200, ""))
	s := newScene(t, "afterCreate: [{name: ask, http: {url: '"+l.URL+"'}}, "+soakStep+"]")
	s.must(s.engine.AllowedURLs.Set(l.URL))
	s.want("False settle:…")
	s.clock.Step(2 * time.Minute)
	woken := make(chan struct{}, 2)
	s.engine.Background = NewBackground(t.Context(), s.clock, 1, func(client.ObjectKey) { woken <- struct{}{} })
	s.want("Unknown ask: checking")
	<-woken
	s.engine.Background = nil
	s.want("True")
}

func TestDefaultStepsComeAfterATaintThatMayKeepTheirPluginsOff(t *testing.T) {
	s := newScene(t, "defaultSteps: Enabled, afterCreate: ["+openStep+"]", csiNode("old", "ebs"))
	s.oldNode.CSIDrivers, s.oldNode.Resources = []string{"ebs"}, []string{"nvidia.com/gpu"}
	s.taint("closed")
	s.want("Unknown open: lifting closed")
	s.want("False default-csi: driver ebs is not registered on the Node")
	s.put(csiNode("new", "ebs"))
	s.want("False default-resources:…")
}

func TestNoAgentIsCalledToANodeThatIsAtWork(t *testing.T) {
	s := newScene(t, "afterCreate: [{name: burn-in, node: {annotations: {burnt: in}}}]")
	s.gates[0].CreationTimestamp = metav1.NewTime(noon.Add(time.Hour))
	s.want("False burn-in:…")
	s.wantNodeLabels(map[string]string{})

	s.target.Replacing = true
	s.want("False burn-in:…")
	s.wantNodeLabels(map[string]string{"waiting.rollout-gate.io/burn-in": "afterCreate"})
}
