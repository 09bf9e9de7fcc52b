package lab

import (
	"context"
	"net/http"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"

	"github.com/rollout-gate/rollout-gate/test/lab/controlplane"
	"github.com/rollout-gate/rollout-gate/test/lab/process"
)

// manager is one of Cluster API's controller managers.
type manager struct {
	name                      string
	program                   string
	kustomization             string
	namespace, serviceAccount string
	args                      []string

	webhookPort, healthPort process.Port
}

// buildManagers provides the four managers. Their timing and rate limiting stay as they ship,
// since that is what the gate has to work with.
func (l *Lab) buildManagers(ctx context.Context) ([]*manager, error) {
	clusterAPI, err := l.programs.ClusterAPI(ctx)
	if err != nil {
		return nil, err
	}
	l.progress.Printf("using Cluster API %s", clusterAPI.Version)
	var managers []*manager
	for _, m := range []struct {
		name, pkg string
		args      []string
	}{
		{"capi", "core", []string{"--machine-concurrency=20", "--machineset-concurrency=10", "--machinedeployment-concurrency=10", "--cluster-concurrency=10"}},
		{"capi-kubeadm-control-plane", "controlplane/kubeadm", []string{"--kubeadmcontrolplane-concurrency=15", "--etcd-client-log-level=error"}},
		{"capi-kubeadm-bootstrap", "bootstrap/kubeadm", []string{"--kubeadmconfig-concurrency=10"}},
	} {
		program, err := l.programs.Manager(ctx, clusterAPI, m.pkg)
		if err != nil {
			return nil, err
		}
		managers = append(managers, &manager{
			name: m.name, program: program, namespace: m.name + "-system", serviceAccount: m.name + "-manager",
			kustomization: filepath.Join(clusterAPI.ManagerDir(m.pkg), "config", "default"),
			args: slices.Concat(m.args, []string{
				"--feature-gates=ClusterTopology=true",
				"--diagnostics-address=0",
				"--skip-crd-migration-phases=StorageVersionMigration,CleanupManagedFields",
				"--kube-api-qps=500",
				"--kube-api-burst=1000",
				"--v=0",
			}),
		})
	}

	dev, err := l.programs.Module(ctx, "sigs.k8s.io/cluster-api/test")
	if err != nil {
		return nil, err
	}
	program, err := l.programs.Build(ctx, "test", "./cmd/devprovider")
	if err != nil {
		return nil, err
	}
	return append(managers, &manager{
		name: "devprovider", program: program, namespace: "capd-system", serviceAccount: "capd-manager",
		kustomization: filepath.Join(dev.Dir, "infrastructure", "docker", "config", "default"),
	}), nil
}

func (l *Lab) startManagers(ctx context.Context, managers []*manager) error {
	cert, err := controlplane.NewCertificate(filepath.Join(l.Dir, "pki", "cluster-api"))
	if err != nil {
		return err
	}
	// Each manager watches the others' kinds, so all are installed before any starts.
	installs, installCtx := errgroup.WithContext(ctx)
	for _, m := range managers {
		installs.Go(func() error { return l.installManager(installCtx, m, cert) })
	}
	if err := installs.Wait(); err != nil {
		return err
	}

	running := make([]*process.Process, len(managers))
	for i, m := range managers {
		kubeconfig, err := l.KubeconfigFor(ctx, m.namespace, m.serviceAccount)
		if err != nil {
			return err
		}
		running[i], err = l.controlPlane.Run(m.name, m.program, slices.Concat(m.args, []string{
			"--kubeconfig=" + kubeconfig,
			"--webhook-port=" + m.webhookPort.String(),
			"--webhook-cert-dir=" + cert.Dir,
			"--health-addr=" + m.healthPort.Addr(),
		})...)
		if err != nil {
			return err
		}
	}
	for i, m := range managers {
		if err := running[i].WaitReady(ctx, http.DefaultClient, "http://"+m.healthPort.Addr()+"/readyz"); err != nil {
			return err
		}
	}
	return nil
}

func (l *Lab) installManager(ctx context.Context, m *manager, cert controlplane.Certificate) error {
	if err := process.ReservePorts(&m.webhookPort, &m.healthPort); err != nil {
		return err
	}
	objects, err := render(m.kustomization)
	if err != nil {
		return err
	}
	for _, object := range objects {
		if object.GetKind() == "CustomResourceDefinition" {
			keepStorageVersion(object)
			// "clusterctl init" adds this, and "clusterctl move" sees no kind without it.
			object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{clusterctlv1.ClusterctlLabel: ""}))
		}
	}
	if err := l.apply(ctx, localize(objects, m.webhookPort, cert.PEM)); err != nil {
		return err
	}
	// Cluster API's own roles aren't under test, and only work once a controller has aggregated them.
	return l.Client.Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "lab-" + m.name},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: m.namespace, Name: m.serviceAccount}},
	})
}

// keepStorageVersion drops a CRD's deprecated versions. The API server keeps a watch cache for each
// version, and would send every write through the conversion webhook to fill one that nobody reads.
func keepStorageVersion(crd *unstructured.Unstructured) {
	spec, _ := crd.Object["spec"].(map[string]any)
	versions, _ := spec["versions"].([]any)
	spec["versions"] = slices.DeleteFunc(versions, func(version any) bool {
		fields, _ := version.(map[string]any)
		return fields["storage"] != true
	})
	delete(spec, "conversion")
}
