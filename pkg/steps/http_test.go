package steps

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/endpoint"
)

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func TestHTTPGetFollowsTheAnswers(t *testing.T) {
	turns := []struct {
		handler http.HandlerFunc
		want    string
	}{
		{answering(404, "<html>"), "False the answer is 404 Not Found, want 2xx"},
		{answering(204, ""), "True"},
		{answering(503, `{"message": "warming\u001b up"}`), "False the answer is 503 Service Unavailable, want 2xx: warming up"},
		{answering(500, ""), "Unknown the answer is 500 Internal Server Error, want 2xx"},
		{answering(401, ""), "Unknown the answer is 401 Unauthorized, want 2xx"},
		{answering(304, ""), "Unknown the answer is 304 Not Modified, want 2xx"},
		{answering(200, strings.Repeat("x", endpoint.MaxReply)), "True"},
		{answering(200, strings.Repeat("x", endpoint.MaxReply+1)), "Unknown the answer is larger than 1 MiB"},
	}
	var handlers []http.HandlerFunc
	for _, turn := range turns {
		handlers = append(handlers, turn.handler)
	}
	l := serve(t, inTurn(handlers...))
	s := askScene(t, "http", fmt.Sprintf("url: '%s?own=1&namespace=other'", l.URL), l.URL)
	for _, turn := range turns {
		s.want(l.says(turn.want))
	}
	wantEqual(t, l.last().URL.RawQuery, "cluster=prod&gate=g&generation=2&machine=m&namespace=fleet&node=new&nodeIP=&own=1"+
		"&owner=md&ownerKind=MachineDeployment&phase=afterCreate&providerID=&step=ask&version=v1.34.0")
}

func TestHTTPTimesOut(t *testing.T) {
	l := serve(t, hang)
	askScene(t, "http", fmt.Sprintf("url: '%s', timeout: 50ms", l.URL), l.URL).want(l.says("Unknown no answer within 50ms"))
}

func TestHTTPPostActsOnceUnderOneKey(t *testing.T) {
	l := serve(t, inTurn(answering(409, ""), answering(200, ""), answering(200, "")))
	s := askScene(t, "http", fmt.Sprintf("url: '%s', method: POST", l.URL), l.URL)
	s.begin("ask")
	wantEqual(t, l.count(), 0)
	s.want(l.says("False the answer is 409 Conflict, want 2xx"))
	key := l.last().Header.Get("Idempotency-Key")
	s.want("True")
	s.want("True")
	wantEqual(t, l.count(), 2)
	wantEqual(t, l.last().Header.Get("Idempotency-Key"), key)
	body, err := io.ReadAll(l.last().Body)
	s.must(err)
	wantEqual(t, string(body), `{"phase":"afterCreate","gate":"g","step":"ask","namespace":"fleet","cluster":"prod","ownerKind":"MachineDeployment",`+
		`"owner":"md","machine":"m","node":"new","nodeIP":"","providerID":"","generation":"2","version":"v1.34.0"}`)

	_, err = Retry(s.list(), s.target.Machine, "ask")
	s.must(err)
	s.begin("ask")
	s.want("True")
	wantEqual(t, l.last().Header.Get("Idempotency-Key") == key, false)
}

func TestHTTPPostIsSentAgainAfterItWasForgotten(t *testing.T) {
	l := serve(t, answering(200, ""))
	s := askScene(t, "http", fmt.Sprintf("url: '%s', method: POST", l.URL), l.URL)
	woken := make(chan client.ObjectKey, 1)
	s.engine.Background = NewBackground(t.Context(), s.clock, 1, func(cluster client.ObjectKey) { woken <- cluster })
	for sent := 1; sent <= 2; sent++ {
		s.target.Machine.Annotations = nil // As when a deletion is taken back.
		s.begin("ask")
		s.want("Unknown ask: checking")
		select {
		case <-woken:
		case <-time.After(time.Minute):
			t.Fatal("the call never ended")
		}
		s.want("True")
		wantEqual(t, l.count(), sent)
	}
}

func TestHTTPTakesCredentialsOnlyFromASecretThatOptsIn(t *testing.T) {
	l := listen(t, (*httptest.Server).StartTLS, func(w http.ResponseWriter, r *http.Request) {
		answering(400, fmt.Sprintf(`{"message": %q}`, r.Header.Get("Authorization")))(w, r)
	})
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: l.Certificate().Raw}))
	s := askScene(t, "http", fmt.Sprintf("url: '%s', secretName: creds", l.URL), l.URL)
	none := l.says("Unknown there is no Secret creds with the label rollout-gate.io/credentials=true")

	foreign, unlabelled := optedIn(map[string]string{"ca.crt": ca}), optedIn(map[string]string{"ca.crt": ca})
	foreign.Namespace, unlabelled.Labels = "other", nil
	s.put(foreign)
	s.want(none)
	s.put(unlabelled)
	s.want(none)
	for key, want := range map[string]string{
		"token":   "its certificate isn't trusted",
		"ca.crt":  "the ca.crt of Secret creds has no PEM certificate",
		"tls.key": "the tls.crt and tls.key of Secret creds aren't a PEM certificate and its key",
		"value":   "the Secret creds has none of…",
	} {
		s.put(optedIn(map[string]string{key: "hunter2"}))
		s.want(l.says("Unknown " + want))
	}
	wantEqual(t, l.count(), 0)

	s.put(optedIn(map[string]string{"ca.crt": ca, "token": "hunter2\n"}))
	s.want(l.says("False the answer is 400 Bad Request, want 2xx: Bearer ***"))
	wantEqual(t, l.last().Header.Get("Authorization"), "Bearer hunter2")
	s.put(optedIn(map[string]string{"ca.crt": ca, "username": "robot", "password": "hunter2"}))
	s.want(l.says("False the answer is 400 Bad Request, want 2xx: Basic ***"))
	user, password, _ := l.last().BasicAuth()
	wantEqual(t, user+":"+password, "robot:hunter2")
}

func TestHTTPShowsAClientCertificateToOneHostOnly(t *testing.T) {
	asking := func(s *httptest.Server) {
		s.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
		s.StartTLS()
	}
	other := listen(t, asking, answering(200, ""))
	l := listen(t, asking, inTurn(answering(200, ""), redirecting(302, other.URL)))
	key, err := x509.MarshalPKCS8PrivateKey(l.TLS.Certificates[0].PrivateKey)
	cert := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: l.Certificate().Raw}))
	s := askScene(t, "http", fmt.Sprintf("url: '%s', secretName: creds", l.URL), l.URL, other.URL)
	s.must(err)
	s.put(optedIn(map[string]string{"ca.crt": cert, "tls.crt": cert, "tls.key": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))}))
	s.want("True")
	s.want(l.says("Unknown it redirects to a URL that isn't allowed"))
	wantEqual(t, other.count(), 0)
}
