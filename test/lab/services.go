package lab

import (
	"errors"
	"io"
	"net"
	"sync"

	"github.com/rollout-gate/rollout-gate/test/lab/egress"
	"github.com/rollout-gate/rollout-gate/test/lab/process"
)

// Services stands in for kube-proxy, so that an install works as it ships. The API server sends
// its calls to Services here, and they go on to the local port that is registered for each.
type Services struct {
	*egress.Proxy
	// ports maps a Service's "clusterIP:port" to a process.Port.
	ports sync.Map
}

// NewServices starts to listen. Give its APIServerArg to Start.
func NewServices() (s *Services, err error) {
	s = &Services{}
	if s.Proxy, err = egress.Start(s.route); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Services) route(target string) (func(net.Conn), error) {
	entry, _ := s.ports.Load(target)
	port, ok := entry.(process.Port)
	if !ok {
		return nil, errors.New("the Service has no endpoint")
	}
	endpoint, err := net.Dial("tcp", port.Addr())
	if err != nil {
		return nil, err
	}
	return func(caller net.Conn) {
		go forward(caller, endpoint)
		forward(endpoint, caller)
	}, nil
}

// forward copies until either side ends, and then ends the other direction too.
func forward(from, to net.Conn) {
	defer to.Close()
	_, _ = io.Copy(to, from)
}
