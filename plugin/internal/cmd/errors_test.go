package cmd_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/rollout-gate/rollout-gate/plugin/internal/cmd"
)

func TestMistakesGetOneLine(t *testing.T) {
	usage := func(command, text string) string {
		return fmt.Sprintf("%s; see 'kubectl rollout-gate %s --help'", text, command)
	}
	runCases(t, map[string]testCase{
		"an unknown Cluster":       {given: given(held(), cluster("dev")), run: "status prd", err: `no Cluster "prd" in namespace fleet, which has dev, prod`},
		"one in another namespace": {given: given(held()), run: "label prod -n default", err: `no Cluster "prod" in namespace default; try -n fleet`},
		"one with no right to list": {
			given: given(held()), faults: []fault{forbid("list", "Cluster")}, run: "pause prd", err: `no Cluster "prd" in namespace fleet`,
		},
		"no permission at all": {
			given: given(held()), faults: []fault{forbid("get", "Cluster"), forbid("list", "MachineRollout")}, run: "status prod",
			err: `no permission: clusters.cluster.x-k8s.io "prod" is forbidden: User "ada" cannot get it`,
		},
		"no permission for our kinds": {
			given: given(held()), faults: []fault{forbid("list", "RolloutGate")}, run: "status",
			err: `no permission for rollout-gate's own kinds, which Cluster API's roles don't cover: rolloutgates.rollout-gate.io is forbidden: User "ada" cannot list it`,
		},
		"a name with -A":      {run: "status prod -A", err: usage("status", "a Cluster's name doesn't go with --all-namespaces: give its namespace with -n")},
		"a name with -l":      {run: "label prod -l a=b", err: usage("label", "a Cluster's name doesn't go with --selector")},
		"two names":           {run: "label a b", err: usage("label", "name at most one Cluster")},
		"an unknown format":   {run: "status -o xml", err: usage("status", `invalid argument "xml" for "-o, --output" flag: must be json, yaml or wide`)},
		"an unknown dry run":  {run: "label --dry-run=yes", err: usage("label", `invalid argument "yes" for "--dry-run" flag: must be client, server or none`)},
		"nothing to pause":    {run: "pause", err: usage("pause", "name a Cluster, or select many with -l, --all or -A")},
		"nothing to override": {run: "override --reason x", err: usage("override", "name one Machine")},
		"a misspelt command":  {run: "stauts", err: `unknown command "stauts" for "kubectl rollout-gate" Did you mean this? status`},
	})
}

// A script's unset variable must not widen a command to a whole namespace or Cluster.
func TestEmptyNamesAreRefused(t *testing.T) {
	for _, args := range [][]string{{"label", ""}, {"pause", "prod", ""}, {"override", "", "--reason=x"}, {"status", "-l", "a b"}} {
		w := served(t, rolling())
		if got := w.runArgs(args...); got.Code != 1 || !strings.Contains(got.Stderr, "--help") || w.writes != nil {
			t.Errorf("%q gave %+v and wrote %v", args, got, w.writes)
		}
	}
}

// These run the real client, against servers of their own.
func TestBadConnectionsGetOneLine(t *testing.T) {
	answer := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	for name, c := range map[string]struct {
		// handler is nil for a server that has stopped.
		handler http.HandlerFunc
		flags   []string
		// want has URL for the server's address.
		want string
	}{
		"nothing listens": {want: "error: can't reach the API server at URL: connect: connection refused"},
		"it never answers": {
			handler: func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, flags: []string{"--request-timeout=50ms"},
			want: "error: can't reach the API server at URL: no answer in time (see --request-timeout)",
		},
		"credentials have expired": {handler: answer(http.StatusUnauthorized), want: "error: the API server at URL doesn't accept your credentials: log in again"},
		"no Cluster API, and a warning": {
			handler: func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Warning", "299 - \"mind \u202e this\"")
				w.Header().Set("Content-Type", "application/json")
				if r.URL.Path != "/api" && r.URL.Path != "/apis" {
					w.WriteHeader(http.StatusNotFound)
				}
				fmt.Fprint(w, "{}")
			},
			want: `Warning: mind \u202e this` + "\nerror: URL doesn't serve cluster.x-k8s.io/v1beta2: point kubectl at a management cluster with Cluster API v1.11 or later",
		},
		"an unknown context": {flags: []string{"--context=nope"}, want: `error: can't use the kubeconfig: context "nope" does not exist`},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(c.handler)
			defer server.Close()
			if c.handler == nil {
				server.Close()
			}
			kubeconfig := fmt.Sprintf("{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}", server.URL)
			for _, args := range [][]string{{"status"}, {"label", "prod"}} {
				want := result{Stderr: strings.ReplaceAll(c.want, "URL", server.URL) + "\n", Code: 1}
				if got := runConnected(t, kubeconfig, append(args, c.flags...)); got != want {
					t.Errorf("%s gave\n%+v, want\n%+v", args, got, want)
				}
			}
		})
	}

	t.Run("an empty kubeconfig", func(t *testing.T) {
		want := result{Stderr: "error: no kubeconfig names a cluster: set KUBECONFIG, --kubeconfig or --context to the management cluster's\n", Code: 1}
		if got := runConnected(t, "", []string{"status"}); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}

func runConnected(t *testing.T, kubeconfig string, args []string) result {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(path, []byte(kubeconfig), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("KUBECONFIG", path)
	t.Setenv("KUBERNETES_SERVICE_HOST", "") // In a Pod, client-go would fall back to the Pod's own cluster.
	env := cmd.ProcessEnvironment()
	streams, _, stdout, stderr := genericiooptions.NewTestIOStreams()
	env.IOStreams = streams
	code := cmd.Main(t.Context(), env, args)
	return result{stdout.String(), stderr.String(), code}
}
