package steps

import (
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/endpoint"
)

// Workload is the way to a workload cluster.
type Workload struct {
	// Cached serves what steps look at. In the server, a read starts a watch, and a change to what
	// was read brings the next check. A kind that isn't served gives a NoMatch error.
	Cached client.Reader
	// Live writes, and reads what isn't worth a watch. Like Config, it is nil only if Cached fails every read.
	Live   client.Client
	Config *rest.Config
}

// path returns the way to a path of the workload cluster's API server.
func (w Workload) path(elements ...string) (endpoint.Destination, error) {
	if w.Config == nil {
		return endpoint.Destination{}, ErrUnreachable
	}
	to, err := endpoint.ThroughAPIServer(w.Config, elements...)
	if err != nil {
		return to, ErrUnreachable
	}
	return to, nil
}

// ErrUnreachable says that a workload cluster gave no answer.
var ErrUnreachable = errors.New("the workload cluster is unreachable")

// Stable returns an error from a workload cluster in words that don't change from try to try.
// The API server's own answers are kept. Those of the network carry addresses and ports.
func Stable(err error) error {
	var answer apierrors.APIStatus
	if err == nil || meta.IsNoMatchError(err) || errors.As(err, &answer) && !apierrors.IsTimeout(err) {
		return err
	}
	return ErrUnreachable
}

// Served returns a NoMatch error if a workload cluster doesn't serve a kind. It asks for the cluster's groups first:
// Cluster API's in-memory clusters answer 500, and not 404, to a question about a group that they lack.
func Served(mapper meta.RESTMapper, kind schema.GroupVersionKind) error {
	if _, err := mapper.RESTMappings(kind.GroupKind()); err != nil {
		return err
	}
	_, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
	return err
}
