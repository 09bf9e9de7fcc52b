package cmd

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/kubectl/pkg/cmd/logs"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"k8s.io/kubectl/pkg/polymorphichelpers"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/podstate"
	"github.com/rollout-gate/rollout-gate/pkg/policy"
	"github.com/rollout-gate/rollout-gate/plugin/internal/management"
	"github.com/rollout-gate/rollout-gate/plugin/internal/report"
	"github.com/rollout-gate/rollout-gate/plugin/internal/terminal"
	"github.com/rollout-gate/rollout-gate/plugin/internal/view"
	"github.com/rollout-gate/rollout-gate/plugin/internal/workload"
)

type logsOptions struct {
	*plugin
	machine  string
	workload workloadFlags
	kubectl  *logs.LogsOptions
	// chooses is true if the user's flags say which container, or which of its runs.
	chooses bool
}

func newLogs(p *plugin) *cobra.Command {
	streams := p.IOStreams
	streams.Out, streams.ErrOut = logEscaper{p.Out}, logEscaper{p.ErrOut}
	o := &logsOptions{plugin: p, kubectl: logs.NewLogsOptions(streams)}
	cmd := &cobra.Command{
		Use:   "logs MACHINE",
		Short: "Print the logs of the Pod or the Job behind a Machine's failing step",
		Long: `
			Print the logs of the Pod that makes a Machine's step fail, or of the newest Pod of the step's Job.
			By default they are those of the container that crashed, from the run that crashed.

			It takes the flags of "kubectl logs". It reads the workload cluster from this computer, with the
			Cluster's kubeconfig Secret unless you give your own.`,
		Example: `
			# See why a new Machine fails
			kubectl rollout-gate logs prod-cp-x7k2p -n fleet

			# Follow another container, with your own credentials for the workload cluster
			kubectl rollout-gate logs prod-cp-x7k2p -n fleet -c agent -f --workload-context prod`,
		RunE: p.connected(o.run),
	}
	cmd.Args = arguments(func(args []string) error { return o.complete(cmd, args) })
	o.workload.addTo(cmd)
	all := &cobra.Command{}
	o.kubectl.AddFlags(all)
	all.Flag("tail").Usage = "How many of the last lines to print; -1 prints all"
	all.Flag("max-log-requests").Usage = "How many containers to follow at most"
	all.Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.Name != "selector" && flag.Name != "all-pods" { // The step chooses the Pod.
			cmd.Flags().AddFlag(flag)
		}
	})
	return cmd
}

func (o *logsOptions) complete(cmd *cobra.Command, args []string) (err error) {
	k := o.kubectl
	if o.machine, err = oneName("Machine", args); err != nil {
		return err
	}
	o.chooses = k.Container != "" || k.AllContainers || k.Follow || cmd.Flags().Changed("previous")
	if k.GetPodTimeout, err = cmdutil.GetPodRunningTimeoutFlag(cmd); err != nil {
		return err
	}
	if k.Options, err = k.ToLogOptions(); err != nil {
		return fmt.Errorf("bad --since-time: %w", err)
	}
	return k.Validate()
}

func (o *logsOptions) run(ctx context.Context, c *management.Connection) error {
	machine, err := c.Machine(ctx, o.machine)
	if err != nil {
		return err
	}
	owner, m, err := ownerOf(ctx, c, machine, o.Clock.Now())
	if err != nil {
		return err
	}
	standing := report.MachineOf(owner.rollouts[0], m)
	if err := hasLogs(standing); err != nil {
		return err
	}
	config, err := o.workloadConfig(ctx, c, o.workload, client.ObjectKeyFromObject(owner.cluster), ownKubeconfig)
	if err != nil {
		return err
	}
	config = workload.ReadOnly(config)

	var pod *corev1.Pod
	if standing.Job != "" {
		pod, err = workload.PodOfJob(ctx, config, standing.Job)
	} else {
		pod, err = workload.Pod(ctx, config, standing.Pod.Name)
	}
	if err == nil {
		culprit, _ := podstate.Culprit(pod, o.Clock.Now(), policy.StableFor(owner.rollouts[0].AllGates.Gates...))
		err = o.print(ctx, config, pod, culprit)
	}
	if err != nil {
		return workloadError(owner.cluster.Name, config, err)
	}
	return nil
}

// hasLogs says why nothing with logs is behind a Machine's step.
func hasLogs(m report.Machine) error {
	why := m.Message
	if m.Held() {
		why = m.Deletion.Message
	}
	switch {
	case m.Job != "":
		return nil
	case m.Pod == nil && why == "":
		return fmt.Errorf("no step fails for Machine %s", m.Name)
	case m.Pod == nil:
		return fmt.Errorf("no Pod or Job is known to fail for Machine %s: %s", m.Name, why)
	case m.Pod.Name == "" || m.Pod.Container == "" && m.Pod.Message != "":
		return fmt.Errorf("the Pod behind the step of Machine %s doesn't run, so it has no logs: %s", m.Name, view.PodTrouble(*m.Pod))
	default:
		return nil
	}
}

// print has kubectl print the logs. The culprit is empty if no container has failed.
func (o *logsOptions) print(ctx context.Context, config *rest.Config, pod *corev1.Pod, culprit corev1.ContainerStatus) (err error) {
	k := o.kubectl
	if !k.AllContainers {
		k.Container = cmp.Or(k.Container, culprit.Name, podstate.FirstUnready(pod))
	}
	// Between its runs, the kubelet gives a container's last one without being asked.
	k.Previous = k.Previous || !o.chooses && culprit.State.Running != nil
	if k.Options, err = k.ToLogOptions(); err != nil {
		return err
	}
	if k.Follow {
		config = rest.CopyConfig(config)
		config.Timeout = 0
	}
	k.Object, k.RESTClientGetter = pod, fixedConfig{config: config}
	k.LogsForObject, k.ConsumeRequestFn = polymorphichelpers.LogsForObjectFn, logs.DefaultConsumeRequest

	heading := fmt.Sprintf("Logs of Pod %s/%s", pod.Namespace, pod.Name)
	if k.Container != "" {
		heading += ", container " + k.Container
	}
	if k.Previous {
		heading += ", before its last restart"
	}
	fmt.Fprintln(k.ErrOut, heading+":")
	return k.RunLogsContext(ctx)
}

// fixedConfig has the one method of a RESTClientGetter that kubectl calls for a Pod's logs.
type fixedConfig struct {
	genericclioptions.RESTClientGetter
	config *rest.Config
}

func (f fixedConfig) ToRESTConfig() (*rest.Config, error) { return f.config, nil }

// logEscaper keeps a container's output from driving the terminal. Line ends and tabs stay.
type logEscaper struct{ out io.Writer }

func (w logEscaper) Write(text []byte) (int, error) {
	_, err := io.WriteString(w.out, terminal.EscapeLines(strings.ReplaceAll(string(text), "\r\n", "\n")))
	return len(text), err
}
