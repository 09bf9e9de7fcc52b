package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

// The versions after fixture.NextVersion.
const patchVersion, laterPatchVersion = "v1.34.1", "v1.34.2"

// backupService says no to an upgrade until the story lets it say yes.
type backupService struct {
	mu    sync.Mutex
	ready bool
	// keys has by "from to" the idempotency keys of the calls, and done counts those that succeeded.
	keys map[string]sets.Set[string]
	done int
}

func (b *backupService) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	about := struct{ FromVersion, ToVersion string }{r.URL.Query().Get("fromVersion"), r.URL.Query().Get("toVersion")}
	if r.Method == http.MethodPost && json.NewDecoder(r.Body).Decode(&about) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	upgrade := about.FromVersion + " " + about.ToVersion
	b.keys[upgrade] = sets.New(r.Header.Get("Idempotency-Key")).Union(b.keys[upgrade])
	if !b.ready {
		w.WriteHeader(http.StatusConflict)
		fmt.Fprint(w, `{"message": "no backup yet"}`)
		return
	}
	b.done++
}

func newBackupService() *backupService { return &backupService{keys: map[string]sets.Set[string]{}} }

// backupStep serves a backupService among the shared endpoints, and returns the step that calls it.
func (s *story) backupStep(method v1alpha1.HTTPMethod) (*backupService, v1alpha1.Step) {
	s.t.Helper()
	out, service := newOutside(s), newBackupService()
	out.createSecret()()
	shared.routes.Handle(out.path+"/backup", service)
	return service, v1alpha1.Step{Name: "backup", HTTP: &v1alpha1.HTTPStep{Method: method, Endpoint: out.endpoint("backup")}}
}

// ownBackupStep is backupStep for a story with a lab of its own.
func ownBackupStep(server *httptest.Server) v1alpha1.Step {
	endpoint := v1alpha1.Endpoint{URL: server.URL, Timeout: &metav1.Duration{Duration: time.Minute}}
	return v1alpha1.Step{Name: "backup", HTTP: &v1alpha1.HTTPStep{Method: v1alpha1.HTTPMethodPost, Endpoint: endpoint}}
}

func (b *backupService) finish() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.ready = true
}

// calledFor is a check that the calls about an upgrade were so many actions.
func (b *backupService) calledFor(from, to string, actions int) func(context.Context) error {
	return func(context.Context) error {
		b.mu.Lock()
		defer b.mu.Unlock()
		return equal("the number of idempotency keys for "+to, b.keys[from+" "+to].Len(), actions)
	}
}

func (b *backupService) successes() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.done
}

var changeBoard = v1alpha1.Step{Name: "board", Approval: &v1alpha1.ApprovalStep{}}

func beforeUpgrade(list ...v1alpha1.Step) func(*v1alpha1.RolloutGate) {
	return func(g *v1alpha1.RolloutGate) { g.Spec.BeforeUpgrade = list }
}

// waitVersionLabels waits until a Cluster or control plane is under the webhook of this label, or with none under no webhook.
func (s *story) waitVersionLabels(object client.Object, want string) {
	s.t.Helper()
	s.eventually(fmt.Sprintf("%s has the label %q", object.GetName(), want), func(ctx context.Context) error {
		object.SetLabels(nil)
		err := s.client.Get(ctx, client.ObjectKeyFromObject(object), object)
		for _, key := range []string{v1alpha1.GuardedLabel, v1alpha1.AuditedLabel} {
			err = errors.Join(err, equal("that it has "+key, object.GetLabels()[key] == "true", key == want))
		}
		return err
	})
}

// waitRefused repeats a write until it is refused with each part. It must never get through.
func (s *story) waitRefused(write func(context.Context) error, parts ...string) {
	s.t.Helper()
	s.eventually(fmt.Sprintf("the write is refused with %q", parts), func(ctx context.Context) error {
		err := write(ctx)
		if err == nil {
			s.t.Fatalf("a write got through that should be refused with %q", parts)
		}
		for _, part := range parts {
			if !strings.Contains(err.Error(), part) {
				return err
			}
		}
		return nil
	})
}

func (s *story) writingVersion(version string) func(context.Context) error {
	return func(ctx context.Context) error { return s.controlPlane().SetVersion(ctx, version) }
}

func (s *story) kubeadmControlPlane() *controlplanev1.KubeadmControlPlane {
	s.t.Helper()
	kcp := &controlplanev1.KubeadmControlPlane{}
	s.must(s.client.Get(s.t.Context(), client.ObjectKeyFromObject(s.controlPlane().Object()), kcp))
	return kcp
}

// waitNoRequest waits until no version is requested, and nothing is left of the last request.
func (s *story) waitNoRequest() {
	s.t.Helper()
	s.eventually("no version is requested", func(ctx context.Context) error {
		record, err := s.controlPlane().Rollout(ctx)
		if err != nil {
			return err
		}
		return errors.Join(equal("the request", record.Spec.Upgrade, nil), equal("its status", record.Status.Upgrade, nil),
			equal("its memory", record.Annotations[v1alpha1.StepsAnnotation], ""))
	})
}

// waitExit runs the plugin until it exits with a code and has printed each part, and logs what a person would see.
func (s *story) waitExit(args string, code int, parts ...string) {
	s.t.Helper()
	var output lab.Output
	s.eventually(fmt.Sprintf("%q exits with %d", args, code), func(context.Context) error {
		output = s.plugin(strings.Fields(args)...)
		return errors.Join(equal("the exit code", output.ExitCode, code), hasPrinted(lab.Output{Stdout: output.Stdout, Stderr: output.Stderr}, parts...),
			equal("that it printed", output.Stdout+output.Stderr != "", true))
	})
	s.t.Logf("$ kubectl rollout-gate %s\n%s%s", args, output.Stdout, output.Stderr)
}

// waitWarned waits until a dry run of a topology's version is allowed, with a warning.
func (s *story) waitWarned(version, warning string) {
	s.t.Helper()
	kubectl, err := s.at.kubectl()
	s.must(err)
	s.eventually(fmt.Sprintf("a dry run warns %q", warning), func(ctx context.Context) error {
		output, err := kubectl.Run(ctx, "patch", "clusters.cluster.x-k8s.io", s.cluster.Name, "--namespace", s.cluster.Namespace,
			"--dry-run=server", "--type=merge", "--patch", fmt.Sprintf(`{"spec": {"topology": {"version": %q}}}`, version))
		return errors.Join(err, hasPrinted(output, warning))
	})
}

// ageThePass makes the request's pass look as it would to a client that comes back after ten minutes.
func (s *story) ageThePass() {
	s.t.Helper()
	then := metav1.NewTime(time.Now().Add(-10 * time.Minute))
	record := s.controlPlane().machineRollout()
	s.must(fixture.Edit(s.t.Context(), s.client, record, func() { record.Spec.Upgrade.SentAt = &then }))
	before := record.DeepCopy()
	record.Status.Upgrade.Request.CheckedAt = then
	s.must(s.client.Status().Patch(s.t.Context(), record, client.MergeFrom(before)))
}
