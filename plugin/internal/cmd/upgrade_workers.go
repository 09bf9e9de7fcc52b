package cmd

import (
	"context"
	"errors"
	"fmt"
	"slices"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/upgrade"
	"github.com/rollout-gate/rollout-gate/plugin/internal/progress"
	"github.com/rollout-gate/rollout-gate/plugin/internal/report"
	"github.com/rollout-gate/rollout-gate/plugin/internal/view"
)

// moveWorkers is the second half of an upgrade without a topology.
func (u *upgrader) moveWorkers(ctx context.Context) error {
	if len(u.behind()) > 0 && !u.controlPlaneOnly {
		var err error
		if u.dryRun != dryRunNone {
			u.explain("Once the control plane is done:")
			err = u.setWorkers(ctx)
		} else if err = u.read(ctx); err == nil {
			err = u.until(ctx, u.followControlPlane)
		}
		if err != nil {
			u.explain(fmt.Sprintf("Left to do, once the control plane is done: %s. Run this again to continue.", wording.Some(deploymentNames(u.behind()))))
		}
		if errors.Is(err, errUpgradeTimeout) {
			return exitf(exitTimedOut, "timed out waiting for the control plane")
		} else if err != nil {
			return err
		}
	}

	left := u.leftToOthers()
	if u.controlPlaneOnly {
		left = append(deploymentNames(u.behind()), left...)
	}
	if len(left) > 0 {
		u.explain(fmt.Sprintf("Left for you to move to %s, once the control plane is done: %s.", u.to, wording.Some(left)))
	}
	u.handOver("To wait until every Machine is replaced:")
	return nil
}

// followControlPlane moves the workers on when the control plane is rolled out, as "wait" judges that.
func (u *upgrader) followControlPlane(ctx context.Context) (done bool, err error) {
	if u.plan.Version != u.to {
		return false, exitf(exitUnmet, "someone else changed the version to %s", u.plan.Version)
	}
	o := u.look(ctx).Owners[0]
	upgraded := len(slices.DeleteFunc(slices.Clone(o.Machines), func(m report.Machine) bool { return m.Version != u.to || m.State != report.Serving }))
	line := fmt.Sprintf("%s: %d of %d serving with %s", wording.Owner(o.Kind, o.Name), min(upgraded, o.Replicas), o.Replicas, u.to)
	if o.Phase != v1alpha1.PhaseIdle && o.Phase != v1alpha1.PhaseProgressing {
		line += fmt.Sprintf("; %s: %s", o.Phase, o.Message)
	}
	u.tell("control plane", line)

	switch {
	case progress.Of(u.v.Cluster, nil, u.Clock.Now()).Owners[0].Awaits == "" && !u.plan.ControlPlane.Cluster.Upgrading:
		return true, u.setWorkers(ctx)
	case o.Phase == v1alpha1.PhaseStalled:
		return false, exitf(exitUnmet, "the control plane is stalled; see: %s", view.CommandLine(u.advised(u.v.Namespace, "status", u.cluster)))
	default:
		return false, nil
	}
}

func (u *upgrader) setWorkers(ctx context.Context) error {
	for _, md := range u.behind() {
		name := wording.Owner(v1alpha1.KindMachineDeployment, md.Name)
		if err := u.do(ctx, u.c, settingVersion(md, name, "/spec/template/spec/version", md.Spec.Template.Spec.Version, u.to)); err != nil {
			return fmt.Errorf("changing MachineDeployment %s: %w", md.Name, err)
		}
	}
	return nil
}

// behind returns the MachineDeployments that specify an earlier version.
func (u *upgrader) behind() []*clusterv1.MachineDeployment {
	var behind []*clusterv1.MachineDeployment
	for _, o := range u.v.Owners {
		if md, ok := o.Object().(*clusterv1.MachineDeployment); ok && md.DeletionTimestamp == nil && upgrade.Ahead(u.to, md.Spec.Template.Spec.Version) {
			behind = append(behind, md)
		}
	}
	return behind
}

// leftToOthers names what has another version or none, and isn't ours to move on.
func (u *upgrader) leftToOthers() []string {
	var left []string
	for _, o := range u.v.Owners[1:] {
		if version := o.Template().Version; version != u.to && (!o.Traits().RollsOut() || !upgrade.Ahead(u.to, version)) {
			left = append(left, wording.Owner(o.Ref().Kind, o.Ref().Name))
		}
	}
	for _, m := range u.v.Others {
		name := "machine/" + m.Name
		if pool := m.Labels[clusterv1.MachinePoolNameLabel]; pool != "" {
			name = "machinepool/" + pool
		}
		if m.Spec.Version != u.to && m.DeletionTimestamp == nil && !slices.Contains(left, name) {
			left = append(left, name)
		}
	}
	return left
}

func deploymentNames(deployments []*clusterv1.MachineDeployment) []string {
	var names []string
	for _, md := range deployments {
		names = append(names, wording.Owner(v1alpha1.KindMachineDeployment, md.Name))
	}
	return names
}
