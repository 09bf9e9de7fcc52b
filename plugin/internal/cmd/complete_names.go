package cmd

import (
	"context"
	"slices"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
	"github.com/rollout-gate/rollout-gate/pkg/upgrade"
	"github.com/rollout-gate/rollout-gate/plugin/internal/acceptance"
	"github.com/rollout-gate/rollout-gate/plugin/internal/management"
)

var clusterList, machineList = clusterv1.GroupVersion.WithKind("ClusterList"), clusterv1.GroupVersion.WithKind("MachineList")

// listed takes words from the metadata of each object, which is all that it reads.
func listed(ctx context.Context, c client.Reader, kind schema.GroupVersionKind, namespace string, words func(metav1.ObjectMeta) []string) ([]string, error) {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind)
	err := c.List(ctx, list, client.InNamespace(namespace))
	var all []string
	for _, object := range list.Items {
		all = append(all, words(object.ObjectMeta)...)
	}
	return all, err
}

func itsName(object metav1.ObjectMeta) []string { return []string{object.Name} }

func clusterNames(ctx context.Context, c *management.Connection, _ *cobra.Command, _ []string) ([]string, error) {
	return listed(ctx, c, clusterList, c.Namespace, itsName)
}

func machineNames(ctx context.Context, c *management.Connection, _ *cobra.Command, _ []string) ([]string, error) {
	return listed(ctx, c, machineList, c.Namespace, itsName)
}

// machineOrClusterNames is for the commands that act on a Machine, or with --version on a Cluster's upgrade.
func machineOrClusterNames(ctx context.Context, c *management.Connection, cmd *cobra.Command, args []string) ([]string, error) {
	clusters, err := clusterNames(ctx, c, cmd, args)
	if cmd.Flags().Changed("version") {
		return clusters, err
	}
	machines, err := machineNames(ctx, c, cmd, args)
	return append(clusters, machines...), err
}

// namespaceNames are those with a Cluster, or for a user who can't tell, all.
func namespaceNames(ctx context.Context, c *management.Connection, _ *cobra.Command, _ []string) ([]string, error) {
	names, err := listed(ctx, c, clusterList, "", func(cluster metav1.ObjectMeta) []string { return []string{cluster.Namespace} })
	if err == nil && len(names) > 0 {
		return names, nil
	}
	return listed(ctx, c, corev1.SchemeGroupVersion.WithKind("NamespaceList"), "", itsName)
}

func clusterLabels(ctx context.Context, c *management.Connection, cmd *cobra.Command, _ []string) ([]string, error) {
	namespace := c.Namespace
	if all, _ := cmd.Flags().GetBool("all-namespaces"); all {
		namespace = ""
	}
	return listed(ctx, c, clusterList, namespace, func(cluster metav1.ObjectMeta) (labels []string) {
		for key, value := range cluster.Labels {
			labels = append(labels, key+"="+value)
		}
		return labels
	})
}

func (p *plugin) ownerNames(ctx context.Context, c *management.Connection, _ *cobra.Command, args []string) ([]string, error) {
	target, err := (&pausableArguments{cluster: args[0]}).find(ctx, c, p.Clock.Now())
	return target.owners(func(gate.Rollout) bool { return true }), err
}

// differenceNames are those that the named owner's verdicts report, and that aren't on the command line yet.
func (p *plugin) differenceNames(ctx context.Context, c *management.Connection, _ *cobra.Command, args []string) ([]string, error) {
	var target pausableArguments
	if err := target.complete(args[:2]); err != nil {
		return nil, err
	}
	owner, err := target.find(ctx, c, p.Clock.Now())
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(acceptance.Reported(owner.rollouts[0]), func(name string) bool { return slices.Contains(args[2:], name) }), nil
}

// stepNames are those steps of the named Machine, or of the named Cluster's upgrade, that the command can take.
func (p *plugin) stepNames(ctx context.Context, c *management.Connection, cmd *cobra.Command, args []string) ([]string, error) {
	if len(args) == 0 {
		return nil, nil
	}
	var list []steps.Step
	if machine, err := c.Machine(ctx, args[0]); err == nil {
		rollout, _, err := c.RolloutOf(ctx, machine, p.Clock.Now())
		if err != nil {
			return nil, err
		}
		list = steps.List(rollout.AllGates)
	} else {
		plan, err := p.upgradePlan(ctx, c, args[0])
		if err != nil {
			return nil, err
		}
		list = steps.ListUpgrade(plan.Gates, nil)
	}

	if cmd.Name() == "accept" {
		return afterCreateSteps(list), nil
	}
	var names []string
	for _, step := range list {
		if step.NeedsApproval() || step.Acts() && cmd.Name() != "approve" {
			names = append(names, step.Name)
		}
	}
	return names, nil
}

func (p *plugin) requestedVersion(ctx context.Context, c *management.Connection, _ *cobra.Command, args []string) ([]string, error) {
	if len(args) == 0 {
		return nil, nil
	}
	plan, err := p.upgradePlan(ctx, c, args[0])
	if err != nil {
		return nil, err
	}
	if request, _ := plan.Advance(); request != nil {
		return []string{request.Version}, nil
	}
	return nil, nil
}

func (p *plugin) upgradePlan(ctx context.Context, c *management.Connection, cluster string) (upgrade.Plan, error) {
	fleet, err := c.ReadInForce(ctx, management.Scope{Namespace: c.Namespace, Name: cluster})
	if err != nil {
		return upgrade.Plan{}, err
	}
	versioned, ok := fleet.Clusters[0].Versioned()
	if !ok {
		return upgrade.Plan{}, errVersionLeftAlone(fleet.Clusters[0].Name)
	}
	return versioned.Plan(p.Clock.Now()), nil
}
