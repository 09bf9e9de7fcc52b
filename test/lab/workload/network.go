package workload

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/rollout-gate/rollout-gate/test/lab/controlplane"
)

// Nodes and Pods have addresses from the ranges for documentation. Nothing ever dials one.
const (
	nodeAddressFormat = "198.51.100.%d"
	podRange          = "203.0.113.1/24"
	kubeletPort       = "10250"
)

const egressFormat = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
- name: cluster
  connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %q}}}
`

// Network stands in for the network of the Nodes and Pods. The API server sends it all that it
// would send there, as it does to Konnectivity, and handlers in this process answer.
type Network struct {
	egressConfig string
	socketDir    string
	kubeletTLS   *tls.Config
	proxy        *http.Server
	log          *log.Logger

	mu       sync.Mutex
	kubelets map[string]kubelet // by address
	pods     map[string]http.Handler
}

// kubelet returns a kubelet's configuration, or nil if it is down.
type kubelet func() map[string]any

func newNetwork(dir string, logger *log.Logger) (*Network, error) {
	cert, err := controlplane.NewCertificate(filepath.Join(dir, "pki", "kubelet"))
	if err != nil {
		return nil, err
	}
	pair, err := tls.LoadX509KeyPair(cert.CertFile(), cert.KeyFile())
	if err != nil {
		return nil, err
	}
	n := &Network{
		egressConfig: filepath.Join(dir, "egress.yaml"), kubeletTLS: &tls.Config{Certificates: []tls.Certificate{pair}}, log: logger,
		kubelets: map[string]kubelet{}, pods: map[string]http.Handler{},
	}
	// A socket's path may have only about 100 bytes, and dir may be longer.
	if n.socketDir, err = os.MkdirTemp("", "lab-network-"); err != nil {
		return nil, err
	}
	socket := filepath.Join(n.socketDir, "socket")
	if err := os.WriteFile(n.egressConfig, fmt.Appendf(nil, egressFormat, socket), 0o600); err != nil {
		return nil, errors.Join(err, os.RemoveAll(n.socketDir))
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(n.socketDir))
	}
	n.proxy = n.server(http.HandlerFunc(n.connect))
	go n.proxy.Serve(listener) //nolint:errcheck // It ends only by close.
	return n, nil
}

// ServePods has a handler answer plain HTTP on a port of every Pod.
func (n *Network) ServePods(port int32, handler http.Handler) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.pods[fmt.Sprint(port)] = handler
}

// addKubelet returns the address of a new Node.
func (n *Network) addKubelet(k kubelet) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	address := fmt.Sprintf(nodeAddressFormat, len(n.kubelets)+1)
	n.kubelets[address] = k
	return address
}

// route finds who listens at host:port, and with which TLS configuration if any.
func (n *Network) route(target string) (http.Handler, *tls.Config) {
	address, port, _ := net.SplitHostPort(target)
	n.mu.Lock()
	defer n.mu.Unlock()
	k, isNode := n.kubelets[address]
	if !isNode {
		return n.pods[port], nil
	}
	if config := k(); config != nil && port == kubeletPort {
		return configz(config), n.kubeletTLS
	}
	return nil, nil
}

func (n *Network) connect(w http.ResponseWriter, r *http.Request) {
	handler, secure := n.route(r.Host)
	if handler == nil {
		http.Error(w, "connection refused", http.StatusBadGateway)
		return
	}
	conn, _, err := http.NewResponseController(w).Hijack()
	if err == nil {
		_, err = fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
	}
	if err != nil {
		n.log.Printf("network: connecting to %s: %v", r.Host, err)
		return
	}
	if secure != nil {
		conn = tls.Server(conn, secure)
	}
	// One request per connection, so that each sees who listens then.
	server := n.server(handler)
	server.SetKeepAlivesEnabled(false)
	_ = server.Serve(&accepted{conn: conn}) // It returns at once, and goes on serving the connection.
}

func (n *Network) server(handler http.Handler) *http.Server {
	return &http.Server{Handler: handler, ErrorLog: n.log, ReadHeaderTimeout: time.Minute}
}

func (n *Network) close() error { return errors.Join(n.proxy.Close(), os.RemoveAll(n.socketDir)) }

// accepted is a listener with one connection.
type accepted struct {
	conn  net.Conn
	taken bool
}

func (a *accepted) Accept() (net.Conn, error) {
	if a.taken {
		return nil, net.ErrClosed
	}
	a.taken = true
	return a.conn, nil
}

func (a *accepted) Addr() net.Addr { return a.conn.LocalAddr() }
func (*accepted) Close() error     { return nil }
