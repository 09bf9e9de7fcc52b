// Package balancer stands in for the Service before the server's replicas. A Service balances
// connections, and an API server keeps one open, so this balances each request to reach them all.
package balancer

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"slices"
	"sync"
	"syscall"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/utils/ptr"

	"github.com/rollout-gate/rollout-gate/test/lab/process"
)

// Balancer passes each webhook's requests to the replicas in turn, but for those that are down.
type Balancer struct {
	// Port is where it listens.
	Port process.Port

	replicas  []process.Port
	transport *http.Transport
	server    *http.Server

	mu        sync.Mutex
	turns     map[string]int
	deletions map[process.Port][]string
}

// Start listens with the certificate that the replicas have too.
func Start(certificate tls.Certificate, replicas ...process.Port) (*Balancer, error) {
	roots := x509.NewCertPool()
	roots.AddCert(certificate.Leaf)
	b := &Balancer{
		replicas: replicas, turns: map[string]int{}, deletions: map[process.Port][]string{},
		// A kept connection to a replica that was killed would fail in another way than by a refusal.
		transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true},
	}
	if err := process.ReservePorts(&b.Port); err != nil {
		return nil, err
	}
	listener, err := tls.Listen("tcp", b.Port.Addr(), &tls.Config{Certificates: []tls.Certificate{certificate}})
	if err != nil {
		return nil, err
	}
	quiet := log.New(io.Discard, "", 0) // The API server reports a call that fails.
	b.server = &http.Server{ReadHeaderTimeout: time.Minute, ErrorLog: quiet, Handler: &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme = "https" }, Transport: b, ErrorLog: quiet,
	}}
	go b.server.Serve(listener) //nolint:errcheck // It ends with Close.
	return b, nil
}

// RoundTrip sends a request to the next replica that listens.
func (b *Balancer) RoundTrip(request *http.Request) (response *http.Response, err error) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	for _, replica := range b.inTurn(request.URL.Path) {
		attempt := request.Clone(request.Context())
		attempt.URL.Host, attempt.Body = replica.Addr(), io.NopCloser(bytes.NewReader(body))
		if response, err = b.transport.RoundTrip(attempt); err == nil {
			b.note(replica, body)
		}
		if !errors.Is(err, syscall.ECONNREFUSED) {
			break
		}
	}
	return response, err
}

func (b *Balancer) inTurn(path string) []process.Port {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.turns[path]++
	first := b.turns[path] % len(b.replicas)
	return slices.Concat(b.replicas[first:], b.replicas[:first])
}

func (b *Balancer) note(replica process.Port, body []byte) {
	var review admissionv1.AdmissionReview
	if json.Unmarshal(body, &review) != nil || review.Request == nil {
		return
	}
	if r := review.Request; r.Operation == admissionv1.Delete && !ptr.Deref(r.DryRun, false) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.deletions[replica] = append(b.deletions[replica], r.Name)
	}
}

// Deletions names the objects whose deletion a replica has answered, dry runs aside.
func (b *Balancer) Deletions(replica process.Port) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.deletions[replica])
}

// Close stops listening.
func (b *Balancer) Close() error { return b.server.Close() }
