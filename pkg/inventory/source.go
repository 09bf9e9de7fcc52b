package inventory

import (
	"context"
	"fmt"
	"time"

	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// ReadSource returns model.SourceOf for a Machine that the owner, a control plane, is creating. The client must be uncached.
func (o *Owner) ReadSource(ctx context.Context, live client.Client, machine *clusterv1.Machine) (string, error) {
	kcp := &controlplanev1.KubeadmControlPlane{}
	if err := live.Get(ctx, client.ObjectKeyFromObject(o.ControlPlane), kcp); err != nil {
		return "", fmt.Errorf("reading the control plane of Machine %s: %w", machine.Name, err)
	}
	parts, err := readParts(ctx, live, machine, true)
	if IsUnreadable(err) {
		// The rest must do. With no source, every try at a create that fails would take another number.
		parts, err = withBootstrap(ctx, live, model.Parts{InfraTemplate: kcp.Spec.MachineTemplate.Spec.InfrastructureRef.Name}, machine, true)
	}
	switch {
	case IsUnreadable(err):
		return "", nil
	case err != nil:
		return "", fmt.Errorf("reading what Machine %s is made from: %w", machine.Name, err)
	}
	return model.SourceOf(machine, parts, kcp, time.Now()), nil
}
