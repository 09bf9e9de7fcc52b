//go:build node

package node

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/test/lab"
	"github.com/rollout-gate/rollout-gate/test/lab/controlplane"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
	"github.com/rollout-gate/rollout-gate/test/lab/process"
	"github.com/rollout-gate/rollout-gate/test/lab/workload"
)

const (
	// Pods reach the API server at its address on the bridge, or at that of the Service "kubernetes".
	apiServerIP, apiServiceIP = "10.200.0.1", "10.96.0.1"
	controlPlaneRole          = "node-role.kubernetes.io/control-plane"
	// The Cluster, and the ServiceAccount whose token its kubeconfig Secret has. The Cluster and its pool have the README's names.
	namespace, clusterName, clusterAdmin = "fleet", "prod", "cluster-admin"
	pool                                 = "md"
	// scratch is on the tmpfs of testdata/network.sh.
	scratch = "/run/lab"
)

// cluster is a management cluster that hosts its own Cluster.
type cluster struct {
	tools    tools
	lab      *lab.Lab
	api      kubernetes.Interface
	fixture  *fixture.Cluster
	provider *provider
	began    time.Time
	// helmBegan is when the README's "helm install" was run.
	helmBegan time.Time

	programs []*process.Process
	// life ends when the cluster stops or a machine dies, and its cause says which.
	life      context.Context
	end       context.CancelCauseFunc
	providing sync.WaitGroup
}

func (c *cluster) start(ctx context.Context) error {
	c.began = time.Now()
	c.life, c.end = context.WithCancelCause(context.Background())
	ctx, cancel := c.whileAlive(ctx)
	defer cancel()
	for _, stage := range []struct {
		what string
		do   func(context.Context) error
	}{
		{"starting the control plane", c.startControlPlane},
		{"booting the Nodes", c.bootNodes},
		{"starting the registry", c.equipReader},
	} {
		fmt.Fprintf(os.Stderr, "node: %s (after %s)\n", stage.what, time.Since(c.began).Round(time.Second))
		if err := stage.do(ctx); err != nil {
			return fmt.Errorf("%s: %w", stage.what, err)
		}
	}
	return nil
}

// whileAlive ends a wait as soon as a machine dies.
func (c *cluster) whileAlive(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	release := context.AfterFunc(c.life, func() { cancel(context.Cause(c.life)) })
	return ctx, func() { release(); cancel(nil) }
}

func (c *cluster) startControlPlane(ctx context.Context) error {
	if _, err := output(ctx, "env", "PATH="+c.tools.Debian+"/bin:"+c.tools.Debian+"/usr/bin:"+os.Getenv("PATH"), "sh", "testdata/network.sh", apiServerIP); err != nil {
		return err
	}
	if err := c.tools.use(filepath.Join(scratch, "bin")); err != nil {
		return err
	}
	cert, err := controlplane.NewCertificate(filepath.Join(scratch, "pki"), net.ParseIP(apiServerIP), net.ParseIP(apiServiceIP))
	if err != nil {
		return err
	}
	if c.lab, err = lab.Start(ctx, os.Stderr,
		"--bind-address=0.0.0.0", "--advertise-address="+apiServerIP, "--endpoint-reconciler-type=lease",
		"--tls-sni-cert-key="+cert.CertFile()+","+cert.KeyFile()+":"+apiServerIP,
		"--kubelet-preferred-address-types=InternalIP", "--allow-privileged",
	); err != nil {
		return err
	}
	if c.api, err = kubernetes.NewForConfig(c.lab.Config); err != nil {
		return err
	}
	if err := c.kubectlDoes(ctx, "apply", "--server-side", "-f", c.tools.CertManagerCRDs); err != nil {
		return err
	}
	if err := c.kubectlDoes(ctx, "wait", "--for=condition=Established", "--timeout=2m", "-f", c.tools.CertManagerCRDs); err != nil {
		return err
	}
	return errors.Join(
		// The lab already runs the three that are left out.
		c.runAsAdmin(c.tools.ControllerManager, "--leader-elect=false", "--secure-port=0", "--root-ca-file="+cert.CertFile(),
			"--controllers=*,-garbage-collector-controller,-namespace-controller,-clusterrole-aggregation-controller",
			"--flex-volume-plugin-dir="+filepath.Join(scratch, "volume-plugins")),
		c.runAsAdmin(c.tools.Scheduler, "--leader-elect=false", "--secure-port=0"),
		c.runAsAdmin(c.tools.CertManager),
	)
}

func (c *cluster) runAsAdmin(program string, args ...string) error {
	return c.run(program, append(args, "--kubeconfig="+c.lab.Kubeconfig)...)
}

// run starts a program that must last as long as the cluster.
func (c *cluster) run(program string, args ...string) error {
	name := filepath.Base(program)
	p, err := process.Start(name, filepath.Join(c.lab.Dir, name+".log"), program, args...)
	if p != nil {
		c.programs = append(c.programs, p)
	}
	return err
}

func (c *cluster) bootNodes(ctx context.Context) (err error) {
	c.provider = &provider{
		Infrastructure: workload.Infrastructure{Cluster: client.ObjectKey{Namespace: namespace, Name: clusterName}, Management: c.lab.Client, Workload: c.lab.Client},
		dir:            filepath.Join(c.lab.Dir, "machines"),
		images:         filepath.Join(c.lab.Dir, "images"),
		kubeconfig:     c.lab.Kubeconfig,
		running:        map[string]*process.Process{},
	}
	if err := writeImages(ctx, c.provider.images); err != nil {
		return err
	}
	// A Machine isn't up to date unless its kubelet has its version.
	version, err := output(ctx, "kubelet", "--version")
	if err != nil {
		return err
	}
	version = strings.TrimSpace(strings.TrimPrefix(version, "Kubernetes"))
	if c.fixture, err = fixture.Create(ctx, c.lab.Client, namespace, clusterName, fixture.Real(), fixture.Version(version), fixture.Workers(pool, 1)); err != nil {
		return err
	}
	kubeconfig, err := c.workloadKubeconfig(ctx)
	if err != nil {
		return err
	}
	if err := errors.Join(c.kubectlDoes(ctx, "apply", "-f", "testdata/agent.yaml"), c.provider.Join(ctx, kubeconfig)); err != nil {
		return err
	}
	c.providing.Go(func() { c.end(c.provider.follow(c.life)) })
	if err := c.fixture.WaitRolledOut(ctx); err != nil {
		return err
	}
	// kubeadm would set this label. A kubelet may not.
	machines, err := c.fixture.Owner(fixture.ControlPlanePool).Machines(ctx)
	if err != nil {
		return err
	}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: machines[0].Name}}
	return errors.Join(
		fixture.Edit(ctx, c.lab.Client, node, func() { node.Labels[controlPlaneRole] = "" }),
		// The machines share one network, and so one kube-proxy. With 0 it leaves the kernel's limits alone.
		c.runAsAdmin("kube-proxy", "--hostname-override="+node.Name, "--masquerade-all", "--oom-score-adj=0",
			"--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0"),
	)
}

// workloadKubeconfig has an address that Pods can reach, and a token whose rights a test can take away.
func (c *cluster) workloadKubeconfig(ctx context.Context) (string, error) {
	path, err := c.lab.NewUserWithRole(ctx, namespace, clusterAdmin, "cluster-admin", true)
	if err != nil {
		return "", err
	}
	user, err := controlplane.ReadKubeconfig(path)
	if err != nil {
		return "", err
	}
	ca, err := os.ReadFile(filepath.Join(scratch, "pki", "tls.crt"))
	if err != nil {
		return "", err
	}
	_, port, err := net.SplitHostPort(user.Host[len("https://"):])
	if err != nil {
		return "", err
	}
	onBridge := &rest.Config{Host: "https://" + net.JoinHostPort(apiServerIP, port), TLSClientConfig: rest.TLSClientConfig{CAData: ca}}
	return path, controlplane.WriteKubeconfig(path, onBridge, user.BearerToken)
}

// stop keeps the objects and the Pods' logs, and names what has crashed. The kernel ends what is left, with this process.
func (c *cluster) stop() error {
	if c.lab == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	errs := []error{c.lab.Crashed(), c.keepEvidence(ctx, "end"), context.Cause(c.life)}
	for _, p := range c.programs {
		errs = append(errs, p.Exited())
	}
	c.end(nil)
	c.providing.Wait()
	fmt.Fprintln(os.Stderr, "node: the logs are in", c.lab.Dir)
	return errors.Join(append(errs, c.lab.Stop(), os.RemoveAll(filepath.Join(c.lab.Dir, "images")))...)
}

// keepEvidence writes what would end with the namespaces into the lab's directory.
func (c *cluster) keepEvidence(ctx context.Context, name string) error {
	var errs []error
	for file, args := range map[string][]string{
		"pods.yaml":    {"get", "nodes,pods,events", "--all-namespaces", "-o", "yaml"},
		"rollout.yaml": {"get", "machines,machinerollouts,rolloutgates,fleetgates", "-n", namespace, "-o", "yaml"},
		"server.log":   {"logs", "-n", "rollout-gate-system", "-l", "app.kubernetes.io/name", "--prefix", "--tail=-1"},
	} {
		out, err := c.kubectl(ctx, args...)
		errs = append(errs, err, os.WriteFile(filepath.Join(c.lab.Dir, name+"-"+file), []byte(out.Stdout+out.Stderr), 0o600))
	}
	return errors.Join(errs...)
}
