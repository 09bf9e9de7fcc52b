package steps

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// listener is a server on loopback that keeps its requests.
type listener struct {
	*httptest.Server
	mu       sync.Mutex
	requests []*http.Request
}

func listen(t *testing.T, start func(*httptest.Server), handler http.HandlerFunc) *listener {
	l := &listener{}
	l.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		kept := r.Clone(r.Context())
		kept.Body = io.NopCloser(bytes.NewReader(body))
		l.mu.Lock()
		l.requests = append(l.requests, kept)
		l.mu.Unlock()
		handler(w, r)
	}))
	start(l.Server)
	t.Cleanup(l.Close)
	return l
}

func serve(t *testing.T, handler http.HandlerFunc) *listener {
	return listen(t, (*httptest.Server).Start, handler)
}

func (l *listener) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.requests)
}

func (l *listener) last() *http.Request {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.requests[len(l.requests)-1]
}

// says is a verdict of the step "ask" about this server.
func (l *listener) says(verdict string) string {
	if status, why, explained := strings.Cut(verdict, " "); explained {
		return fmt.Sprintf("%s ask: %s: %s", status, l.Listener.Addr(), why)
	}
	return verdict
}

func answering(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

// inTurn gives each request to the next handler.
func inTurn(handlers ...http.HandlerFunc) http.HandlerFunc {
	queue := make(chan http.HandlerFunc, len(handlers))
	for _, handler := range handlers {
		queue <- handler
	}
	close(queue)
	return func(w http.ResponseWriter, r *http.Request) { (<-queue)(w, r) }
}

// apiServer stands in for the workload cluster's.
func (s *scene) apiServer(handler http.HandlerFunc) *listener {
	l := serve(s.t, handler)
	s.target.Workload.Config = &rest.Config{Host: l.URL, BearerToken: "admin"}
	return l
}

// askScene has the step "ask", with the fields of its kind, and allows some URLs.
func askScene(t *testing.T, kind, fields string, allowed ...string) *scene {
	t.Helper()
	s := newScene(t, fmt.Sprintf("afterCreate: [{name: ask, %s: {%s}}]", kind, fields))
	s.target.Owner.Kind, s.target.Owner.Name = v1alpha1.KindMachineDeployment, "md"
	s.target.Machine.Labels = map[string]string{v1alpha1.GenerationLabel: "2"}
	for _, prefix := range allowed {
		s.must(s.engine.AllowedURLs.Set(prefix))
	}
	return s
}

func optedIn(data map[string]string) *corev1.Secret {
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: "creds", Labels: map[string]string{v1alpha1.CredentialsLabel: "true"}},
		Data:       map[string][]byte{},
	}
	for key, value := range data {
		secret.Data[key] = []byte(value)
	}
	return secret
}

func wantEqual[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got  %v\nwant %v", got, want)
	}
}
