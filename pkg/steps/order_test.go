package steps

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

func TestStepsAreListedDefaultsFirst(t *testing.T) {
	const onlyTwo = "defaultSteps: Enabled, skipDefaultSteps: [default-static-pods, default-resources, default-devices, default-node, default-workloads], "
	for name, c := range map[string]struct{ g, h, want string }{
		"an empty gate": {
			g:    "defaultSteps: ''",
			want: "default-daemons@g default-static-pods@g default-csi@g default-resources@g default-devices@g default-node@g default-workloads@g",
		},
		"a step with names":       {g: onlyTwo + "afterCreate: [" + cniStep + "]", want: "default-daemons@g default-csi@g cni@g"},
		"a step with none":        {g: onlyTwo + "afterCreate: [{name: all, daemonSets: {}}]", want: "default-csi@g all@g"},
		"disabled":                {g: "defaultSteps: Disabled", want: ""},
		"two gates share them":    {g: onlyTwo + "mode: Audit", h: onlyTwo + "afterCreate: [{name: all, daemonSets: {}}]", want: "default-daemons@g? default-csi@h all@h"},
		"a name that is in both":  {g: "beforeDelete: [" + okStep + "]", h: "afterCreate: [" + okStep + ", " + cniStep + "]", want: "h/ok@h cni@h g/ok@g"},
		"a step that only audits": {g: "afterCreate: [{name: a, mode: Audit, csi: {}}]", want: "a@g?"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, c.g)
			s.addGate("h", c.h)
			var got []string
			for _, step := range s.list() {
				got = append(got, step.Name+"@"+step.Gate.Name+map[bool]string{false: "?"}[step.Counts])
			}
			if strings.Join(got, " ") != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestWhichFailuresCount(t *testing.T) {
	const (
		fails      = "{name: bad, cel: {expression: 'false', message: fails}}"
		audits     = "{name: bad, mode: Audit, cel: {expression: 'false', message: fails}}"
		alsoFails  = "{name: worse, cel: {expression: 'false', message: fails}}"
		auditsOnly = "mode: Audit, "
	)
	list := func(steps ...string) string { return "afterCreate: [" + strings.Join(steps, ", ") + "]" }
	for name, c := range map[string]struct {
		gates  []string
		want   string
		lifted bool
	}{
		"no steps":                          {[]string{""}, "True Passed ", false},
		"the first failure stops the rest":  {[]string{list(fails, openStep, alsoFails)}, "False StepFailed bad: fails", false},
		"and those of later gates":          {[]string{list(fails), list(openStep)}, "False StepFailed bad: fails", false},
		"an auditing step stops nothing":    {[]string{list(audits, openStep)}, "True AuditFailed bad: fails", true},
		"and hides no failure":              {[]string{list(audits, alsoFails)}, "False StepFailed worse: fails", false},
		"an auditing gate alone":            {[]string{auditsOnly + list(fails, openStep)}, "False StepFailed bad: fails", false},
		"beside another it stops its own":   {[]string{auditsOnly + list(fails, openStep), ""}, "True AuditFailed bad: fails", false},
		"but not the enforcing one's steps": {[]string{auditsOnly + list(fails), list(openStep)}, "True AuditFailed bad: fails", true},
		"an invalid step never passes":      {[]string{list("{name: a}")}, "Unknown StepUnknown a: gate g is invalid: afterCreate[a]: Required value: a step needs a kind, such as daemonSets", false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, c.gates[0])
			for _, spec := range c.gates[1:] {
				s.addGate("h", spec)
			}
			s.taint("closed")
			s.run(AfterCreate)
			v := s.run(AfterCreate).Verdict
			if got := fmt.Sprint(v.Status, " ", v.Reason, " ", v.Message); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			if lifted := len(s.node().Spec.Taints) == 0; lifted != c.lifted {
				t.Errorf("lifted is %t", lifted)
			}
		})
	}
}

func TestNoNodeNeverPasses(t *testing.T) {
	s := newScene(t, "")
	s.target.Machine.Status.NodeRef.Name = ""
	if v := s.want("Unknown the Machine has no Node yet").Verdict; v.Reason != v1alpha1.WaitingForNodeReason {
		t.Errorf("the reason is %s", v.Reason)
	}
	s.addGate("h", "afterCreate: ["+openStep+"]")
	s.target.Machine.Status.NodeRef.Name = "gone"
	s.want("Unknown open: the Node gone doesn't exist")
}

func TestTextFromAClusterCannotDriveTheTerminal(t *testing.T) {
	pod := daemonPod("cni", "new", false)
	pod.Status.ContainerStatuses[0].State.Waiting.Reason = "a\x1b[2J\r\nb\u202e\u009b" + strings.Repeat("é", 1000)
	s := newScene(t, "afterCreate: ["+cniStep+"]", daemon("cni"), pod)
	if message := s.want("False cni: sys/cni is not Ready (a[2J béé…").Verdict.Message; len([]rune(message)) != wording.MaxLine {
		t.Errorf("the message has %d characters", len([]rune(message)))
	}
}

func TestAStepReadsOnlySecretsThatAreOptedIn(t *testing.T) {
	optedIn := map[string]string{v1alpha1.CredentialsLabel: "true"}
	l := serve(t, answering(200, ""))
	for name, c := range map[string]struct {
		secret metav1.ObjectMeta
		calls  int
	}{
		"opted in":             {metav1.ObjectMeta{Namespace: "fleet", Name: "creds", Labels: optedIn}, 1},
		"without the label":    {metav1.ObjectMeta{Namespace: "fleet", Name: "creds"}, 0},
		"in another namespace": {metav1.ObjectMeta{Namespace: "other", Name: "creds", Labels: optedIn}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			s, before := askScene(t, "http", "secretName: creds, url: '"+l.URL+"'", l.URL), l.count()
			s.put(&corev1.Secret{ObjectMeta: c.secret, Data: map[string][]byte{"token": []byte("hunter2")}})
			if c.calls > 0 {
				s.want("True")
			} else {
				s.want(l.says("Unknown there is no Secret creds with the label " + v1alpha1.CredentialsLabel + "=true"))
			}
			wantEqual(t, l.count()-before, c.calls)
		})
	}
}
