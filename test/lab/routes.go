package lab

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rollout-gate/rollout-gate/test/lab/balancer"
	"github.com/rollout-gate/rollout-gate/test/lab/controlplane"
	"github.com/rollout-gate/rollout-gate/test/lab/process"
)

// The API server takes up each of these changes a moment after the call has returned.

// Balance sends the webhooks to the replicas in turn. The caller must close the balancer.
func (l *Lab) Balance(ctx context.Context, replicas ...*Replica) (*balancer.Balancer, error) {
	files := l.servingCertificate()
	certificate, err := tls.LoadX509KeyPair(files.CertFile(), files.KeyFile())
	if err != nil {
		return nil, err
	}
	var ports []process.Port
	for _, r := range replicas {
		ports = append(ports, r.Port)
	}
	b, err := balancer.Start(certificate, ports...)
	if err != nil {
		return nil, err
	}
	if err := l.routeAll(ctx, b.Port, files); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

// RenewCertificate has the API server trust only a new certificate, as cert-manager does on a renewal.
// The server gets it with deliver, as when the kubelet catches up with the Secret.
func (l *Lab) RenewCertificate(ctx context.Context) (deliver func() error, err error) {
	port, err := strconv.Atoi(l.server.flag("--webhook-port"))
	if err != nil {
		return nil, err
	}
	old := l.servingCertificate()
	renewed, err := controlplane.NewCertificate(old.Dir + "-renewed")
	if err != nil {
		return nil, err
	}
	return func() error {
		return errors.Join(os.Rename(renewed.KeyFile(), old.KeyFile()), os.Rename(renewed.CertFile(), old.CertFile()))
	}, l.routeAll(ctx, process.Port(port), renewed)
}

// Shard applies an overlay of manifests/shards. For each of its Deployments it starts a replica with
// that one's arguments, and sends it the webhooks of the Services that would. The caller must close
// the replicas, which are keyed by their Deployments' names, also after an error.
func (l *Lab) Shard(ctx context.Context, overlay string) (map[string]*Replica, error) {
	objects, err := render(filepath.Join(l.programs.Checkout, "manifests", "shards", overlay))
	if err != nil {
		return nil, err
	}
	deployments, deploymentsErr := ofKind[appsv1.Deployment](objects, "Deployment")
	services, servicesErr := ofKind[corev1.Service](objects, "Service")
	if err := errors.Join(deploymentsErr, servicesErr); err != nil {
		return nil, err
	}
	replicas, ports := map[string]*Replica{}, map[string]process.Port{}
	for _, d := range deployments {
		pod := d.Spec.Template
		r, err := l.AddReplica(ctx, overlay+"-"+d.Name, slices.Concat(pod.Spec.Containers[0].Command[1:], pod.Spec.Containers[0].Args)...)
		if err != nil {
			return replicas, err
		}
		replicas[d.Name] = r
		for _, s := range services {
			if !labels.SelectorFromSet(s.Spec.Selector).Matches(labels.Set(pod.Labels)) {
				continue
			}
			if ports[s.Name] != 0 {
				return replicas, fmt.Errorf("the Service %s selects the Pods of two shards", s.Name)
			}
			ports[s.Name] = r.Port
		}
	}
	return replicas, l.route(ctx, objects, l.servingCertificate(), func(service string) process.Port { return ports[service] })
}

func (l *Lab) routeAll(ctx context.Context, port process.Port, trusted controlplane.Certificate) error {
	objects, err := render(filepath.Join(l.programs.Checkout, "manifests"))
	if err != nil {
		return err
	}
	return l.route(ctx, objects, trusted, func(string) process.Port { return port })
}

// route applies the webhook configurations among the objects, each with the port of its Service.
func (l *Lab) route(ctx context.Context, objects []*unstructured.Unstructured, trusted controlplane.Certificate, portOf func(service string) process.Port) error {
	caBundle, err := os.ReadFile(trusted.CertFile())
	if err != nil {
		return err
	}
	for _, object := range objects {
		if !strings.HasSuffix(object.GetKind(), "WebhookConfiguration") {
			continue
		}
		// Both kinds have the fields that are read here.
		var configuration admissionregistrationv1.MutatingWebhookConfiguration
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &configuration); err != nil {
			return err
		}
		service := configuration.Webhooks[0].ClientConfig.Service.Name
		if portOf(service) == 0 {
			return fmt.Errorf("%s %s calls the Service %s, which has no server", object.GetKind(), object.GetName(), service)
		}
		if err := l.apply(ctx, localize([]*unstructured.Unstructured{object}, portOf(service), caBundle)); err != nil {
			return err
		}
	}
	return nil
}

func ofKind[T any](objects []*unstructured.Unstructured, kind string) ([]T, error) {
	var found []T
	for _, object := range objects {
		if object.GetKind() != kind {
			continue
		}
		var typed T
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed); err != nil {
			return nil, err
		}
		found = append(found, typed)
	}
	return found, nil
}

func (l *Lab) servingCertificate() controlplane.Certificate {
	return controlplane.Certificate{Dir: l.server.flag("--webhook-cert-dir")}
}

// flag is the value that the server runs with.
func (s *Server) flag(name string) string {
	for _, arg := range slices.Backward(s.args) {
		if value, ok := strings.CutPrefix(arg, name+"="); ok {
			return value
		}
	}
	return ""
}
