package main

import (
	"context"
	"crypto/rsa"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	infrav1 "sigs.k8s.io/cluster-api/test/infrastructure/docker/api/v1beta2"
	inmemoryruntime "sigs.k8s.io/cluster-api/test/infrastructure/inmemory/pkg/runtime"
	inmemoryserver "sigs.k8s.io/cluster-api/test/infrastructure/inmemory/pkg/server"
	capiutil "sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/cluster-api/util/certs"
	"sigs.k8s.io/cluster-api/util/kubeconfig"
	"sigs.k8s.io/cluster-api/util/secret"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	"github.com/rollout-gate/rollout-gate/test/lab/process"
)

// opened is the watch-filter label that hands a DevCluster on to the dev provider's reconciler.
const opened = "opened"

// opener starts a Cluster's workload API, on a free port, before its infrastructure is reported
// as provisioned. That report makes every cluster cache connect, and one that finds no kubeconfig
// or no listener waits 30 seconds before it tries again.
type opener struct {
	client    client.Client
	workloads inmemoryruntime.Manager
	mux       *inmemoryserver.WorkloadClustersMux
	// authorities are shared by all Clusters: making four RSA keys for each would cost seconds of CPU.
	authorities secret.Certificates
}

func (o *opener) setUp(mgr ctrl.Manager, options controller.Options) error {
	o.authorities = secret.NewCertificatesForInitialControlPlane(&bootstrapv1.ClusterConfiguration{})
	if err := o.authorities.Generate(); err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).Named("opener").For(&infrav1.DevCluster{}).WithOptions(options).Complete(o)
}

// Reconcile opens the workload API of a new DevCluster.
func (o *opener) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	devCluster := &infrav1.DevCluster{}
	if err := o.client.Get(ctx, req.NamespacedName, devCluster); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if devCluster.Labels[clusterv1.WatchLabel] == opened || !devCluster.DeletionTimestamp.IsZero() {
		return ctrl.Result{}, nil
	}
	cluster, err := capiutil.GetOwnerCluster(ctx, o.client, devCluster.ObjectMeta)
	if err != nil || cluster == nil {
		return ctrl.Result{}, err
	}
	// The watch filter hides the Cluster's events from the next reconciler, so it would miss the unpausing.
	if annotations.IsPaused(cluster, devCluster) {
		return ctrl.Result{RequeueAfter: time.Second}, nil
	}
	if err := o.open(ctx, cluster); err != nil {
		return ctrl.Result{}, err
	}

	patch := client.MergeFrom(devCluster.DeepCopy())
	metav1.SetMetaDataLabel(&devCluster.ObjectMeta, clusterv1.WatchLabel, opened)
	// The dev provider writes this itself, but panics if there is no map of annotations yet.
	metav1.SetMetaDataAnnotation(&devCluster.ObjectMeta, infrav1.ListenerAnnotationName, client.ObjectKeyFromObject(cluster).String())
	return ctrl.Result{}, o.client.Patch(ctx, devCluster, patch)
}

func (o *opener) open(ctx context.Context, cluster *clusterv1.Cluster) error {
	ca := o.authorities.GetByPurpose(secret.ClusterCA).KeyPair
	caCert, err := certs.DecodeCertPEM(ca.Cert)
	if err != nil {
		return err
	}
	signer, err := certs.DecodePrivateKeyPEM(ca.Key)
	if err != nil {
		return err
	}
	caKey, ok := signer.(*rsa.PrivateKey)
	if !ok {
		return errors.New("the in-memory API server needs a CA with an RSA key")
	}

	var port process.Port
	if err := process.ReservePorts(&port); err != nil {
		return err
	}
	key := client.ObjectKeyFromObject(cluster)
	name := key.String()
	o.workloads.AddResourceGroup(name)
	listener, err := o.mux.InitWorkloadClusterListener(name, int32(port))
	if err != nil {
		return err
	}
	if err := errors.Join(o.mux.RegisterResourceGroup(name, name), o.mux.AddAPIServer(name, "opener", caCert, caKey)); err != nil {
		return err
	}

	config, err := kubeconfig.New(cluster.Name, listener.Address(), caCert, caKey)
	if err != nil {
		return err
	}
	data, err := clientcmd.Write(*config)
	if err != nil {
		return err
	}
	owner := metav1.OwnerReference{APIVersion: clusterv1.GroupVersion.String(), Kind: clusterv1.ClusterKind, Name: cluster.Name, UID: cluster.UID}
	secrets := []*corev1.Secret{kubeconfig.GenerateSecretWithOwner(key, data, owner)}
	for _, authority := range o.authorities {
		secrets = append(secrets, authority.AsSecret(key, owner))
	}
	for _, s := range secrets {
		if err := o.client.Create(ctx, s); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	return nil
}
