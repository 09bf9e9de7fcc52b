package workload

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	infrav1 "sigs.k8s.io/cluster-api/test/infrastructure/docker/api/v1beta2"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/test/lab/controlplane"
)

// join hands the cluster to Cluster API. It reports the infrastructure last: that makes every
// cluster cache connect, and one that finds no kubeconfig waits 30 seconds before it tries again.
func (p *provider) join(ctx context.Context, controlPlane *controlplane.ControlPlane) error {
	kubeconfig, err := os.ReadFile(controlPlane.Kubeconfig)
	if err != nil {
		return err
	}
	// The control plane wants a client certificate for its external etcd, which it never dials.
	etcd, err := controlplane.NewCertificate(filepath.Join(filepath.Dir(controlPlane.Kubeconfig), "pki", "etcd"))
	if err != nil {
		return err
	}
	etcdKey, err := os.ReadFile(etcd.KeyFile())
	if err != nil {
		return err
	}
	if err := errors.Join(
		p.createSecret(ctx, secret.Kubeconfig, map[string][]byte{secret.KubeconfigDataName: kubeconfig}),
		p.createSecret(ctx, secret.EtcdCA, map[string][]byte{secret.TLSCrtDataName: etcd.PEM}),
		p.createSecret(ctx, secret.APIServerEtcdClient, map[string][]byte{secret.TLSCrtDataName: etcd.PEM, secret.TLSKeyDataName: etcdKey}),
		p.workload.Create(ctx, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "kubeadm-config"},
			Data:       map[string]string{"ClusterConfiguration": "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\n"},
		}),
	); err != nil {
		return err
	}

	endpoint, err := netip.ParseAddrPort(strings.TrimPrefix(controlPlane.Config.Host, "https://"))
	if err != nil {
		return err
	}
	infra := &infrav1.DevCluster{ObjectMeta: metav1.ObjectMeta{Namespace: p.cluster.Namespace, Name: p.cluster.Name}}
	patch := client.MergeFrom(infra.DeepCopy())
	infra.Spec.ControlPlaneEndpoint = infrav1.APIEndpoint{Host: endpoint.Addr().String(), Port: int32(endpoint.Port())}
	if err := p.management.Patch(ctx, infra, patch); err != nil {
		return err
	}
	return p.reportProvisioned(ctx, infra)
}

// createSecret makes an opaque Secret, which Cluster API takes for the user's own and never renews.
func (p *provider) createSecret(ctx context.Context, purpose secret.Purpose, data map[string][]byte) error {
	return p.management.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: p.cluster.Namespace, Name: secret.Name(p.cluster.Name, purpose), Labels: map[string]string{clusterv1.ClusterNameLabel: p.cluster.Name},
		},
		Data: data,
	})
}

func (p *provider) reportProvisioned(ctx context.Context, infra client.Object) error {
	return p.management.Status().Patch(ctx, infra, client.RawPatch(client.Merge.Type(), []byte(`{"status":{"initialization":{"provisioned":true}}}`)))
}
