package steps

import (
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
)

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
