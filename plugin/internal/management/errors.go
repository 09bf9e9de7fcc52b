package management

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// Explain turns the error of a request into a line that says what is wrong and what to do.
// It returns any other error as it is.
func (c *Connection) Explain(err error) error {
	if transport, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("can't reach the API server at %s: %s", c.Host, cause(transport))
	}
	status, _ := errors.AsType[*apierrors.StatusError](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("can't reach the API server at %s: %s", c.Host, timedOut)
	case unservedGroup(err) == clusterv1.GroupVersion.Group:
		return fmt.Errorf("%s doesn't serve %s: point kubectl at a management cluster with Cluster API v1.11 or later", c.Host, clusterv1.GroupVersion)
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the API server at %s doesn't accept your credentials: log in again", c.Host)
	case status == nil || !apierrors.IsForbidden(status):
		return err
	case status.ErrStatus.Details != nil && status.ErrStatus.Details.Group == v1alpha1.GroupVersion.Group:
		return fmt.Errorf("no permission for rollout-gate's own kinds, which Cluster API's roles don't cover: %w", status)
	default:
		return fmt.Errorf("no permission: %w", status)
	}
}

// unservedGroup returns the API group that an error says is missing. It may be a provider's.
func unservedGroup(err error) string {
	if kind, ok := errors.AsType[*meta.NoKindMatchError](err); ok {
		return kind.GroupKind.Group
	}
	if resource, ok := errors.AsType[*meta.NoResourceMatchError](err); ok {
		return resource.PartialResource.Group
	}
	return ""
}

const timedOut = "no answer in time (see --request-timeout)"

func cause(err *url.Error) string {
	if err.Timeout() {
		return timedOut
	}
	if dial, ok := errors.AsType[*net.OpError](err); ok {
		return dial.Err.Error()
	}
	return err.Err.Error()
}

func (c *Connection) silent() error { return fmt.Errorf("the API server at %s doesn't answer", c.Host) }
