package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	runtimev1 "sigs.k8s.io/cluster-api/api/runtime/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/internal/kubeconfig"
	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/manifests"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
	"github.com/rollout-gate/rollout-gate/plugin/internal/report"
)

var extensionKind = runtimev1.GroupVersion.WithKind("ExtensionConfig")

// notices turns those that status shows for a reason into warnings, which fix completes.
func (e *exam) notices(reason report.NoticeReason, fix func(Finding, report.Cluster) Finding) []Finding {
	var findings []Finding
	for _, c := range e.status.Clusters {
		for _, notice := range c.Notices {
			if notice.Reason == reason {
				findings = append(findings, fix(warning("Cluster %s/%s: %s", c.Namespace, c.Name, notice.Message), c))
			}
		}
	}
	return findings
}

// connections reports what the server and Cluster API have seen. This computer may reach other networks than they do.
func (e *exam) connections(ctx context.Context) []Finding {
	clusters := e.fleet.value.Clusters
	if len(clusters) == 0 && e.Scope.Namespace != "" {
		return []Finding{notChecked("No Cluster was found in namespace %s. -A looks in every namespace.", e.Scope.Namespace)}
	}
	byCluster := make([][]Finding, len(clusters))
	workqueue.ParallelizeUntil(ctx, reviewsAtOnce, len(clusters), func(i int) { byCluster[i] = e.connection(ctx, clusters[i], e.status.Clusters[i]) })

	findings := slices.Concat(byCluster...)
	unchecked := func(f Finding) bool { return f.Result == NotChecked }
	partial := slices.IndexFunc(findings, unchecked)
	all := orElse(slices.DeleteFunc(slices.Clone(findings), unchecked), ok("Of %s, none is reported unreachable.", wording.Count(len(clusters), "Cluster")))
	if partial >= 0 {
		all = append(all, findings[partial])
	}
	return all
}

func (e *exam) connection(ctx context.Context, cluster *inventory.Cluster, status report.Cluster) []Finding {
	if cluster.DeletionTimestamp != nil || !ptr.Deref(cluster.Status.Initialization.ControlPlaneInitialized, false) {
		return nil
	}
	key, gated := client.ObjectKeyFromObject(cluster), len(status.Gates) > 0
	var findings []Finding
	if gated {
		switch _, err := kubeconfig.FromSecret(ctx, e.c, key); {
		case errors.Is(err, kubeconfig.ErrUnusable):
			return []Finding{problem("The server %s", sentence(err.Error())).
				fix("No step can be checked until that Secret contains a kubeconfig with its credentials inline, as Cluster API writes it.")}
		case err != nil:
			findings = append(findings, e.unread("the kubeconfig Secrets, to see whether the server can use them", err))
		}
	}

	probe := meta.FindStatusCondition(cluster.Status.Conditions, clusterv1.ClusterRemoteConnectionProbeCondition)
	const fixCluster = "Fix its API server, or the network between the management cluster and that API server. Until then no new Machine passes."
	switch lost := probe != nil && probe.Status == metav1.ConditionFalse; {
	case lost && gated:
		findings = append(findings, problem("Cluster %s is unreachable, for Cluster API too: %s", key, sentence(probe.Message)).fix(fixCluster))
	case lost:
		findings = append(findings, warning("Cluster %s is unreachable for Cluster API: %s", key, sentence(probe.Message)).fix(fixCluster))
	case seenUnreachable(status):
		findings = append(findings, problem("Cluster %s is unreachable for the server.", key).
			fix("If its API server is up, see whether a NetworkPolicy or a firewall stops the server's Pods. The log has the cause:",
				"kubectl", "logs", "-n", e.serverNamespace(), "deployment/"+manifests.Name))
	}
	return findings
}

// seenUnreachable reports whether a verdict blames the connection.
func seenUnreachable(c report.Cluster) bool {
	for _, owner := range c.Owners {
		for _, m := range owner.Machines {
			if blame := steps.ErrUnreachable.Error(); strings.Contains(m.Message, blame) || m.Deletion != nil && strings.Contains(m.Deletion.Message, blame) {
				return true
			}
		}
	}
	return false
}

func (e *exam) rollouts(context.Context) []Finding {
	findings := e.notices(report.ClusterAPIPaused, func(f Finding, _ report.Cluster) Finding {
		return f.fix("Unless a move is under way, unset the Cluster's spec.paused and remove the annotation " + clusterv1.PausedAnnotation + ".")
	})
	for _, c := range e.status.Clusters {
		findings = slices.Concat(findings, pauses(c, e.Now), failingAudits(c))
		var found []Finding
		if u := c.Upgrade; u != nil && u.State != report.UpgradeWritten && u.Standing().FailsEnforced() {
			found = append(found, warning("The upgrade of Cluster %s/%s fails: %s", c.Namespace, c.Name, sentence(u.Standing().Text)))
		}
		for _, o := range c.Owners {
			switch owner := wording.Owner(o.Kind, o.Name); {
			case o.Phase == v1alpha1.PhaseStalled && o.Reason != v1alpha1.FloorUnreachableReason:
				found = append(found, warning("The rollout of %s in Cluster %s/%s is stalled: %s", owner, c.Namespace, c.Name, sentence(o.Message)))
			case o.Mode == v1alpha1.ModeEnforce && o.Standing.FailsEnforced():
				found = append(found, warning("In Cluster %s/%s, %s is failing: %s", c.Namespace, c.Name, owner, sentence(o.Standing.Text)))
			}
		}
		for _, f := range found {
			findings = append(findings, f.fix("See what you can do:", "kubectl", "rollout-gate", "status", c.Name, "-n", c.Namespace))
		}
	}
	return orElse(findings, ok("No rollout is stalled or paused, and no step fails."))
}

// pauses finds those that may have been forgotten. Outside a rollout, a pause holds nothing that anyone would miss.
func pauses(c report.Cluster, now time.Time) []Finding {
	var findings []Finding
	told := false
	for _, o := range c.Owners {
		if o.Pause == nil || o.Pause.FleetGate != "" || o.Pause.OnCluster && told {
			continue
		}
		what, names := fmt.Sprintf("Cluster %s/%s", c.Namespace, c.Name), []string{c.Name}
		if owner := wording.Owner(o.Kind, o.Name); o.Pause.OnCluster {
			told = true
		} else {
			what, names = owner+" in "+what, append(names, owner)
		}
		findings = append(findings, forgotten(what, *o.Pause, now, append(names, "-n", c.Namespace)...))
	}
	return findings
}

// forgotten is the finding for a pause. The words are those that resume takes.
func forgotten(what string, pause report.Pause, now time.Time, words ...string) Finding {
	var since string
	if pause.Since != nil {
		since = " (set " + duration.ShortHumanDuration(max(now.Sub(pause.Since.Time), 0)) + " ago)"
	}
	return warning("%s is paused%s: %s", what, since, sentence(cmp.Or(pause.Reason, "no reason given"))).
		fix("A pause never ends by itself. If it is no longer needed, lift it:", append([]string{"kubectl", "rollout-gate", "resume"}, words...)...)
}

// failingAudits finds the owners whose up-to-date Machines would be held, if their gates and steps enforced.
func failingAudits(c report.Cluster) []Finding {
	var findings []Finding
	for _, o := range c.Owners {
		failing := slices.DeleteFunc(slices.Clone(o.Machines), func(m report.Machine) bool {
			audited := m.Step != nil && (m.Step.Result == report.Audited || m.Step.Result == report.Fails && o.Mode == v1alpha1.ModeAudit)
			return m.Outdated || !audited
		})
		if owner := wording.Owner(o.Kind, o.Name); len(failing) > 0 {
			findings = append(findings, warning("In Cluster %s/%s, an audited step doesn't pass for %s of %s: %s",
				c.Namespace, c.Name, wording.Count(len(failing), "Machine"), owner, sentence(failing[0].Step.Brief)).
				fix("An audit holds nothing, so those Machines are in use. See which they are:", "kubectl", "rollout-gate", "status", c.Name, owner, "-n", c.Namespace))
		}
	}
	return findings
}

func (e *exam) inPlaceUpdates(ctx context.Context) []Finding {
	const remedy = "To have such changes gated, keep the Cluster's namespace out of the extension's namespaceSelector, so that its Machines are replaced."
	findings := e.notices(report.InPlaceUpdate, func(f Finding, _ report.Cluster) Finding { return f.fix(remedy) })
	extensions, err := list[runtimev1.ExtensionConfig](ctx, e.c, extensionKind)
	if err != nil {
		return append(orElse(findings, ok("No Machine is being updated in place.")), e.unread("ExtensionConfigs, which can enable in-place updates", err))
	}
	for _, extension := range extensions {
		// Cluster API updates in place only what an extension says it can, by CanUpdateMachine or CanUpdateMachineSet.
		if slices.ContainsFunc(extension.Status.Handlers, func(h runtimev1.ExtensionHandler) bool {
			return strings.HasPrefix(h.RequestHook.Hook, "CanUpdateMachine")
		}) {
			findings = append(findings, warning("ExtensionConfig %s can update Machines in place. That deletes nothing, so no gate can hold it.", extension.Name).fix(remedy))
		}
	}
	return orElse(findings, ok("No Machine is being updated in place, and no extension enables that."))
}
