package lab

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/rollout-gate/rollout-gate/test/lab/process"
)

// Services stands in for kube-proxy, so that an install works as it ships. The API server sends
// its calls to Services here, and they go on to the local port that is registered for each.
type Services struct {
	dir    string
	server *http.Server
	// ports maps a Service's "clusterIP:port" to a process.Port.
	ports sync.Map
}

const egressConfiguration = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
  - name: cluster
    connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %q}}}
`

// NewServices listens on a socket of its own. Give its APIServerArg to Start.
func NewServices() (*Services, error) {
	// Not in the lab's directory, whose path may be too long for a socket.
	dir, err := os.MkdirTemp("", "lab-")
	if err != nil {
		return nil, err
	}
	s, socket := &Services{dir: dir}, filepath.Join(dir, "socket")
	s.server = &http.Server{Handler: http.HandlerFunc(s.connect), ReadHeaderTimeout: time.Minute}
	if err := os.WriteFile(s.configuration(), fmt.Appendf(nil, egressConfiguration, socket), 0o600); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	go s.server.Serve(listener) //nolint:errcheck // It ends with Close.
	return s, nil
}

// APIServerArg is the flag that sends the API server here.
func (s *Services) APIServerArg() string { return "--egress-selector-config-file=" + s.configuration() }

func (s *Services) configuration() string { return filepath.Join(s.dir, "egress.yaml") }

// Close stops listening.
func (s *Services) Close() error { return errors.Join(s.server.Close(), os.RemoveAll(s.dir)) }

func (s *Services) connect(w http.ResponseWriter, r *http.Request) {
	entry, _ := s.ports.Load(r.URL.Host)
	port, ok := entry.(process.Port)
	if !ok {
		http.Error(w, "the Service has no endpoint", http.StatusServiceUnavailable)
		return
	}
	endpoint, err := net.Dial("tcp", port.Addr())
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer endpoint.Close()
	caller, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer caller.Close()
	if _, err := io.WriteString(caller, "HTTP/1.1 200 OK\r\n\r\n"); err != nil {
		return
	}
	go func() {
		defer endpoint.Close()
		_, _ = io.Copy(endpoint, buffered)
	}()
	_, _ = io.Copy(caller, endpoint)
}
