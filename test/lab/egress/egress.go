// Package egress is the proxy through which an API server reaches Services, Nodes and Pods, as it does through Konnectivity.
package egress

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

const configuration = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
- name: cluster
  connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %q}}}
`

// Route finds what serves a connection to host:port, or says why nothing does. What serves it must close it.
type Route func(target string) (serve func(net.Conn), err error)

// Proxy answers an API server's CONNECT requests.
type Proxy struct {
	dir    string
	server *http.Server
}

// Start listens on a socket of its own.
func Start(route Route) (*Proxy, error) {
	// A socket's path may have only about 100 bytes, and the lab's directory may be longer.
	dir, err := os.MkdirTemp("", "lab-egress-")
	if err != nil {
		return nil, err
	}
	p, socket := &Proxy{dir: dir, server: &http.Server{Handler: http.HandlerFunc(route.connect), ReadHeaderTimeout: time.Minute}}, filepath.Join(dir, "socket")
	if err := os.WriteFile(p.configurationFile(), fmt.Appendf(nil, configuration, socket), 0o600); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	go p.server.Serve(listener) //nolint:errcheck // It ends with Close.
	return p, nil
}

// APIServerArg is the flag that sends an API server here.
func (p *Proxy) APIServerArg() string {
	return "--egress-selector-config-file=" + p.configurationFile()
}

func (p *Proxy) configurationFile() string { return filepath.Join(p.dir, "egress.yaml") }

// Close stops listening.
func (p *Proxy) Close() error { return errors.Join(p.server.Close(), os.RemoveAll(p.dir)) }

func (route Route) connect(w http.ResponseWriter, r *http.Request) {
	serve, err := route(r.Host)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	// Nothing is buffered: the API server sends no more until it has the answer.
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n") // If the caller has gone, serve finds that too.
	serve(conn)
}
