//go:build node

package node

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/rollout-gate/rollout-gate/manifests"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

func theReleaseRuns(s story) {
	var krewManifest struct{ Spec struct{ Version string } }
	data, err := os.ReadFile(filepath.Join(clone, "dist", "rollout-gate.yaml"))
	s.must(errors.Join(err, yaml.Unmarshal(data, &krewManifest)))
	version := krewManifest.Spec.Version

	pods := s.waitReplicasOf(registry + "/rollout-gate-webhook:" + version)
	if pods[0].Spec.NodeName == pods[1].Spec.NodeName {
		s.t.Errorf("both replicas are on %s, although there are two Nodes", pods[0].Spec.NodeName)
	}
	for _, pod := range pods {
		for _, probe := range []string{"Liveness", "Readiness"} {
			s.eventually(pod.Name+" has passed its "+probe+" probe",
				s.hasSeries(fmt.Sprintf(`prober_probe_total{pod=%q, probe_type=%q, result="successful"} > 0`, pod.Name, probe)))
		}
	}
	s.waitNoAlert()
	s.plugin(0, "version", "Plugin: "+version, "Server: "+version, "Manifests: "+version)
	s.plugin(0, "doctor")
}

func theBudgetKeepsOneReplicaAnswering(s story) {
	pods := s.waitReplicas()
	s.callWebhookThroughout(func() {
		// Without a Node for it, the next replica can't be Ready before the second eviction.
		s.do("cordon", "--selector="+corev1.LabelHostname)
		s.eventually("the first replica is evicted", func(ctx context.Context) error { return s.evict(ctx, &pods[0]) })
		if err := s.evict(s.t.Context(), &pods[1]); !apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause) {
			s.t.Fatalf("evicting the last replica gave %v, want a refusal by the budget", err)
		}
		s.do("uncordon", "--selector="+corev1.LabelHostname)
		s.eventually("the second replica is evicted", func(ctx context.Context) error { return s.evict(ctx, &pods[1]) })
		s.waitReplicas()
	})
	s.eventually("a new replica leads", s.hasSeries(fmt.Sprintf(`rollout_gate_rollouts{pod!=%q, pod!=%q}`, pods[0].Name, pods[1].Name)))
}

func aRenewedCertificateIsServed(s story) {
	pods := s.waitReplicas()
	first, err := s.issued(s.t.Context())
	s.must(err)
	s.callWebhookThroughout(func() {
		// As "cmctl renew" does. The Certificate is self-signed, so its CA changes too.
		s.do("patch", "certificate", manifests.Name, "-n", manifests.Namespace, "--subresource=status", "--type=json", "-p",
			`[{"op": "add", "path": "/status/conditions/-", "value": {"type": "Issuing", "status": "True", "reason": "ManuallyTriggered"}}]`)
		for _, pod := range pods {
			s.eventually(pod.Name+" serves the renewed certificate", func(ctx context.Context) error {
				renewed, err := s.issued(ctx)
				if err != nil || bytes.Equal(renewed, first) {
					return errors.Join(errors.New("the Secret has no new certificate"), err)
				}
				return serves(ctx, &pod, renewed)
			})
		}
	})
	for i, pod := range s.waitReplicas() {
		if pod.UID != pods[i].UID || pod.Status.ContainerStatuses[0].RestartCount != pods[i].Status.ContainerStatuses[0].RestartCount {
			s.t.Errorf("%s was restarted", pods[i].Name)
		}
	}
	s.plugin(0, "doctor")
}

// waitReplicas returns the server's two Pods, once both are Ready and no other is left.
func (s story) waitReplicas() []corev1.Pod {
	s.t.Helper()
	var pods corev1.PodList
	s.eventually("two replicas are Ready", func(ctx context.Context) error {
		if err := s.lab.Client.List(ctx, &pods, client.InNamespace(manifests.Namespace)); err != nil || len(pods.Items) != 2 {
			return errors.Join(fmt.Errorf("there are %d Pods", len(pods.Items)), err)
		}
		for _, pod := range pods.Items {
			if !isReady(&pod) {
				return fmt.Errorf("%s isn't Ready", pod.Name)
			}
		}
		return nil
	})
	return pods.Items
}

// waitReplicasOf also checks that the Pods run an image, and have never restarted.
func (s story) waitReplicasOf(image string) []corev1.Pod {
	s.t.Helper()
	pods := s.waitReplicas()
	for _, pod := range pods {
		if c := pod.Status.ContainerStatuses[0]; c.Image != image || c.RestartCount != 0 {
			s.t.Errorf("%s runs %s and has restarted %d times, want %s and 0", pod.Name, c.Image, c.RestartCount, image)
		}
	}
	return pods
}

func isReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && len(pod.Status.ContainerStatuses) > 0 && pod.Status.ContainerStatuses[0].Ready
}

// evict tries once. The client would otherwise wait and try again for as long as the budget refuses.
func (s story) evict(ctx context.Context, pod *corev1.Pod) error {
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}
	return s.api.PolicyV1().RESTClient().Post().AbsPath("/api/v1").Namespace(pod.Namespace).Resource("pods").Name(pod.Name).
		SubResource("eviction").MaxRetries(0).Body(eviction).Do(ctx).Error()
}

// callWebhook has the API server call a webhook that fails closed.
func (c *cluster) callWebhook(ctx context.Context) error {
	return c.lab.Client.Create(ctx, &v1alpha1.RolloutGate{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "probe"},
		Spec:       v1alpha1.RolloutGateSpec{ClusterName: clusterName},
	}, client.DryRunAll)
}

// callWebhookThroughout fails the test if any call fails while do runs.
func (s story) callWebhookThroughout(do func()) {
	s.t.Helper()
	ctx, stop := context.WithCancel(s.t.Context())
	var calling sync.WaitGroup
	calls := 0
	calling.Go(func() {
		wait.UntilWithContext(ctx, func(context.Context) {
			calls++
			if err := s.callWebhook(s.t.Context()); err != nil {
				s.t.Errorf("call %d, after %s: %v", calls, time.Since(s.began).Round(time.Second), err)
			}
		}, 200*time.Millisecond)
	})
	defer func() {
		stop()
		calling.Wait()
		s.t.Logf("the webhook was called %d times", calls)
	}()
	do()
}

// issued returns the certificate that cert-manager has stored.
func (s story) issued(ctx context.Context) ([]byte, error) {
	secret := &corev1.Secret{}
	if err := s.lab.Client.Get(ctx, client.ObjectKey{Namespace: manifests.Namespace, Name: "rollout-gate-tls"}, secret); err != nil {
		return nil, err
	}
	block, _ := pem.Decode(secret.Data[corev1.TLSCertKey])
	if block == nil {
		return nil, errors.New("the Secret has no certificate")
	}
	return block.Bytes, nil
}

func serves(ctx context.Context, pod *corev1.Pod, certificate []byte) error {
	dialer := tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		if !bytes.Equal(state.PeerCertificates[0].Raw, certificate) {
			return errors.New("it serves another certificate")
		}
		return nil
	}}}
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(pod.Status.PodIP, "9443"))
	if err != nil {
		return err
	}
	return conn.Close()
}
