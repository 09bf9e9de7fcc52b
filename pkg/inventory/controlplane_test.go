package inventory

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"
)

func TestAnotherProvidersControlPlaneIsFoundByItsCRD(t *testing.T) {
	builder := fake.NewClientBuilder().WithScheme(NewScheme()) // Its RESTMapper knows no kind.
	for _, text := range []string{
		`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
		  metadata: {name: hostedcontrolplanes.controlplane.cluster.x-k8s.io, labels: {cluster.x-k8s.io/v1beta1: v1alpha1}}}`,
		`{apiVersion: controlplane.cluster.x-k8s.io/v1alpha1, kind: HostedControlPlane, metadata: {namespace: fleet, name: prod},
		  spec: {version: v1.34.0, replicas: 2}, status: {version: v1.33.0}}`,
	} {
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(text), object); err != nil {
			t.Fatal(err)
		}
		builder.WithObjects(object)
	}
	cluster := restored([]string{"md"}, nil, nil)
	cluster.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{APIGroup: "controlplane.cluster.x-k8s.io", Kind: "HostedControlPlane", Name: "prod"}
	cluster.Owners = cluster.Owners[1:]
	cluster.Owners[0].ControlPlane = nil

	if err := cluster.ReadOtherControlPlane(t.Context(), builder.Build()); err != nil {
		t.Fatal(err)
	}
	if !cluster.Owners[0].Read(time.Now()).Cluster.Upgrading {
		t.Error("its upgrade isn't seen")
	}
}
