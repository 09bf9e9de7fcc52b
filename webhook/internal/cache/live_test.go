package cache

import (
	"context"
	"errors"
	"slices"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
)

// gateServer answers each field selector with one gate that is named for it, or fails it.
type gateServer struct {
	client.Client
	versions map[string]string
	err      error
}

func (s gateServer) List(_ context.Context, list client.ObjectList, options ...client.ListOption) error {
	name := "all"
	if selector := (&client.ListOptions{}).ApplyOptions(options).FieldSelector; selector != nil {
		if name = selector.String(); s.err != nil {
			return s.err
		}
	}
	gates := list.(*v1alpha1.RolloutGateList)
	gates.ResourceVersion, gates.Items = s.versions[name], []v1alpha1.RolloutGate{{ObjectMeta: metav1.ObjectMeta{Name: name}}}
	return nil
}

func TestAClustersGatesAreReadAtOneMoment(t *testing.T) {
	const naming, selecting = "spec.clusterName=prod", "spec.clusterName="
	down := errors.New("down")
	for name, c := range map[string]struct {
		server  gateServer
		want    []string
		wantErr error
	}{
		"two lists of one moment": {gateServer{versions: map[string]string{naming: "7", selecting: "7"}}, []string{naming, selecting}, nil},
		"two of different ones":   {gateServer{versions: map[string]string{naming: "7", selecting: "8"}}, []string{"all"}, nil},
		"no selectable fields":    {gateServer{err: apierrors.NewBadRequest("field label not supported")}, []string{"all"}, nil},
		"a failure":               {gateServer{err: down}, nil, down},
	} {
		var gates v1alpha1.RolloutGateList
		err := Live{c.server}.List(t.Context(), &gates, inventory.ForCluster("prod"))
		var got []string
		for _, gate := range gates.Items {
			got = append(got, gate.Name)
		}
		if !errors.Is(err, c.wantErr) || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q and %v", name, got, err)
		}
	}
}
