//go:build slow

package e2e

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

const (
	k9sPlugins = "../../manifests/integrations/k9s/rollout-gate.yaml"
	// awkwardReason would change if it reached a shell as script, or if k9s took it for a variable.
	awkwardReason = `it's "fine"; $(exit 1) * \n $NAME --all`
	goBack        = "Press Enter to go back to k9s."
)

func TestSlowEachKeyWorksInK9s(t *testing.T) {
	t.Parallel()
	f := shared.newFleet(t)
	s := f.add("europe", "prod", oneWorker)
	f.begin(`waves: [{name: prod, approval: {}}]`, func(spec *v1alpha1.FleetGateSpec) {
		spec.Gate.AfterCreate = append(spec.Gate.AfterCreate,
			v1alpha1.Step{Name: "inspect", Approval: &v1alpha1.ApprovalStep{}},
			v1alpha1.Step{Name: "canary", OncePer: v1alpha1.OncePerRollout, Approval: &v1alpha1.ApprovalStep{}})
	})
	cp, md := s.controlPlane(), s.pool("md")
	cp.send("v2")
	md.send("v2")
	f.waitWave("prod", v1alpha1.WaveAwaitingApproval, "")
	k := s.installK9sKeys()

	fleet := k.open("fleetgates.rollout-gate.io", f.name)
	fleet.watch("FleetGate " + f.name)
	fleet.act("H", "fleetgate/"+f.name+" paused", "incident")
	fleet.act("U", "fleetgate/"+f.name+" resumed")
	fleet.act("Y", "wave prod approved", "", "")

	cluster := k.open("clusters.cluster.x-k8s.io", "europe")
	cluster.watch("Workers " + md.Name)
	cluster.press("H", "Pause the rollouts of Cluster "+s.cluster.Namespace+"/europe, in context admin? (y/N)")
	cluster.leave("\r")
	cluster.act("U", "cluster/europe has no pause of its own")
	cluster.act("H", "cluster/europe paused", awkwardReason)
	s.wantPrinted("pause europe", "is already paused ("+awkwardReason+")")
	cluster.act("U", "cluster/europe resumed")

	worker := md.firstStepped("v2")
	machine := k.open("machines.cluster.x-k8s.io", worker.name)
	machine.watch("Workers " + md.Name)
	machine.press("L", "error: no ", "Machine "+worker.name, goBack) // The fake workload cluster has no logs.
	machine.leave("\r")
	machine.act("Y", "approval steps of this Machine: inspect", "", "")
	machine.act("Y", "approved for inspect", "inspect", "burn-in passed")
	worker.waitAnnotation("approved.rollout-gate.io/inspect", "burn-in passed")

	for resource, o := range map[string]owner{"machinedeployments.cluster.x-k8s.io": md, "kubeadmcontrolplanes.controlplane.cluster.x-k8s.io": cp} {
		o.firstStepped("v2")
		view := k.open(resource, o.Name)
		view.watch("Workers " + md.Name)
		view.act("Y", "approved for canary", "canary", "")
	}
	k.open("machinerollouts.rollout-gate.io", md.machineRollout().Name).watch("Workers " + md.Name)
	s.must(equal("the keys that the story hasn't pressed", strings.Join(sets.List(k.unpressed), ", "), ""))

	// A key that k9s did offer would ask its question, and take the W for the answer.
	for resource, name := range map[string]string{
		"fleetgates.rollout-gate.io": f.name, "clusters.cluster.x-k8s.io": "europe",
		"machines.cluster.x-k8s.io": cp.firstStepped("v2").name, "machinedeployments.cluster.x-k8s.io": md.Name,
	} {
		view := k.open(resource, name, "--readonly")
		view.send("YHU")
		view.watch(f.name)
	}

	// The error of a watch that can't start stays on the screen too.
	s.must(os.Remove(filepath.Join(k.bin, "kubectl-rollout_gate")))
	cluster.press("W", `unknown command "rollout-gate"`, goBack)
	cluster.leave("\r")
}

// k9s is the real k9s in a home of its own, with the shipped keys.
type k9s struct {
	s                              *story
	program, home, bin, kubeconfig string
	// unpressed has the shipped keys that the story has yet to press, as in "Shift-W on machines.cluster.x-k8s.io".
	unpressed sets.Set[string]
}

func (s *story) installK9sKeys() *k9s {
	s.t.Helper()
	k := &k9s{s: s, home: s.t.TempDir(), unpressed: sets.New[string]()}
	var err error
	k.program, err = s.at.lab.Programs().K9s(s.t.Context())
	s.must(err)
	kubectl, err := s.at.lab.Kubectl(s.t.Context()) // Not the shared one, since the story removes the plugin.
	s.must(err)
	k.bin = kubectl.BinDir

	var file struct {
		Plugins map[string]struct {
			ShortCut string
			Scopes   []string
		}
	}
	text, err := os.ReadFile(k9sPlugins)
	config := filepath.Join(k.home, "k9s")
	s.must(errors.Join(err, yaml.Unmarshal(text, &file),
		os.MkdirAll(filepath.Join(config, "plugins"), 0o750),
		os.WriteFile(filepath.Join(config, "plugins", filepath.Base(k9sPlugins)), text, 0o600),
		os.WriteFile(filepath.Join(config, "config.yaml"), []byte("k9s: {skipLatestRevCheck: true}\n"), 0o600)))
	for _, plugin := range file.Plugins {
		for _, scope := range plugin.Scopes {
			k.unpressed.Insert(plugin.ShortCut + " on " + scope)
		}
	}

	// The current context has no rights, so a key must hand on both k9s's --kubeconfig and its --context.
	admin, adminErr := clientcmd.LoadFromFile(s.at.lab.Kubeconfig)
	both, err := clientcmd.LoadFromFile(s.stranger())
	s.must(errors.Join(adminErr, err))
	both.AuthInfos["admin"] = admin.AuthInfos[admin.Contexts[admin.CurrentContext].AuthInfo]
	both.Contexts["admin"] = both.Contexts[both.CurrentContext].DeepCopy()
	both.Contexts["admin"].AuthInfo = "admin"
	k.kubeconfig = filepath.Join(k.home, "two contexts")
	s.must(clientcmd.WriteToFile(*both, k.kubeconfig))
	return k
}

// k9sView is a running k9s that lists one object.
type k9sView struct {
	*k9s
	console        *console
	resource, name string
	// seen is how much k9s had printed when the story last typed.
	seen int
}

func (k *k9s) open(resource, name string, flags ...string) *k9sView {
	k.s.t.Helper()
	// The title shows the filter, which lacks a letter so that only the row has the whole name.
	command := fmt.Sprintf("%s /%s", resource, name[1:])
	cmd := exec.Command(k.program, append(flags, "--splashless", "--headless", "--command", command,
		"--kubeconfig", k.kubeconfig, "--context", "admin", "--namespace", k.s.cluster.Namespace)...)
	state := k.s.t.TempDir()
	cmd.Env = []string{
		"HOME=" + k.home, "XDG_CONFIG_HOME=" + k.home, "XDG_DATA_HOME=" + state, "XDG_STATE_HOME=" + state, "TERM=xterm", "NO_COLOR=1",
		"KUBECONFIG=" + k.s.stranger(), "PATH=" + k.bin + ":/usr/bin:/bin",
	}
	v := &k9sView{k9s: k, console: k.s.onTerminal(cmd), resource: resource, name: name}
	v.waitShows(name)
	return v
}

// printed is what the terminal has got since the story last typed.
func (v *k9sView) printed() string { return v.console.String()[v.seen:] }

func (v *k9sView) waitShows(parts ...string) {
	v.s.t.Helper()
	v.s.eventually(fmt.Sprintf("k9s shows %q", parts), shows(v.printed, parts...))
}

func (v *k9sView) send(keys string) {
	v.s.t.Helper()
	v.seen = len(v.console.String())
	_, err := io.WriteString(v.console.terminal, keys)
	v.s.must(err)
}

func (v *k9sView) press(key string, parts ...string) {
	v.s.t.Helper()
	v.unpressed.Delete("Shift-" + key + " on " + v.resource)
	v.send(key)
	if len(parts) > 0 {
		v.waitShows(parts...)
	}
}

// fullScreen is what has been drawn since a program, after the story last typed, switched to the alternate screen.
func (v *k9sView) fullScreen() string {
	_, drawn, _ := strings.Cut(v.printed(), "\x1b[?1049h")
	return drawn
}

// leave ends a key's command, and waits until k9s has drawn its table again.
func (v *k9sView) leave(keys string) {
	v.s.t.Helper()
	v.send(keys)
	v.s.eventually("k9s is back", shows(v.fullScreen, v.name))
}

// watch waits for the live status, and ends it with Ctrl-C.
func (v *k9sView) watch(want string) {
	v.s.t.Helper()
	v.press("W")
	v.s.eventually("the live status shows "+want, shows(v.fullScreen, want))
	v.leave("\x03")
}

// act says yes to a key's question, answers its prompts, and waits for the plugin's words.
func (v *k9sView) act(key, want string, answers ...string) {
	v.s.t.Helper()
	v.press(key, "(y/N)")
	v.send(strings.Join(append([]string{"y"}, answers...), "\r") + "\r")
	v.waitShows(want, goBack)
	v.leave("\r")
}
