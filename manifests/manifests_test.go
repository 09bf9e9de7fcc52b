package manifests

import (
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

func render(t *testing.T, options Options) []*unstructured.Unstructured {
	t.Helper()
	objects, err := Objects(options)
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

func deploymentOf(t *testing.T, objects []*unstructured.Unstructured) appsv1.Deployment {
	t.Helper()
	object := objects[slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == "Deployment" })]
	var deployment appsv1.Deployment
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, &deployment, true); err != nil {
		t.Fatal(err)
	}
	return deployment
}

func TestWhatIsBuiltInIsWhatKustomizeRendersFromTheCheckout(t *testing.T) {
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionLegacy
	onDisk, err := krusty.MakeKustomizer(options).Run(filesys.MakeFsOnDisk(), ".")
	if err != nil {
		t.Fatal(err)
	}
	want, err := onDisk.AsYaml()
	if err != nil {
		t.Fatal(err)
	}
	if got, err := YAML(render(t, Options{})); err != nil || string(got) != string(want) {
		t.Errorf("got %d bytes that differ from the checkout's %d: %v", len(got), len(want), err)
	}
}

func TestTheImageAndTheVersionAreSet(t *testing.T) {
	const image, version = "example.com:5000/a/b:v1", "v0.0.0-20270101000000-0123456789ab+dirty"
	objects := render(t, Options{Image: image, Version: version})
	for _, object := range objects {
		if got := VersionOf(object.GetLabels()); got != version {
			t.Errorf("%s %s has version %q", object.GetKind(), object.GetName(), got)
		}
	}
	deployment := deploymentOf(t, objects)
	server := deployment.Spec.Template.Spec.Containers[0]
	if server.Name != Container || server.Image != image || deployment.Namespace != Namespace || deployment.Name != Name {
		t.Errorf("%s/%s runs %s as %s", deployment.Namespace, deployment.Name, server.Image, server.Name)
	}
	for name, path := range map[string]string{"POD_NAMESPACE": "metadata.namespace", "POD_NAME": "metadata.name", "POD_UID": "metadata.uid"} {
		if !slices.ContainsFunc(server.Env, func(v corev1.EnvVar) bool { return v.Name == name && v.ValueFrom.FieldRef.FieldPath == path }) {
			t.Errorf("without %s from %s, Cluster API's cache can't tell the Cluster that hosts the server", name, path)
		}
	}
	if server.Args != nil {
		t.Errorf("an upgrade would overwrite the administrator's flags with %q", server.Args)
	}
}

// The scheduler applies no spread constraint at all to a Node that lacks the key of one.
func TestReplicasAreSpreadOverNodesThatHaveNoZone(t *testing.T) {
	var keys []string
	for _, constraint := range deploymentOf(t, render(t, Options{})).Spec.Template.Spec.TopologySpreadConstraints {
		keys = append(keys, constraint.TopologyKey)
	}
	if !slices.Equal(keys, []string{corev1.LabelHostname}) {
		t.Errorf("the constraints have the keys %v, want only the one that every Node has", keys)
	}
}

func TestBadOptionsAreNamed(t *testing.T) {
	for want, options := range map[string]Options{
		`"an image" is not an image's name`:        {Image: "an image"},
		`"https://example.com/a" is not an image`:  {Image: "https://example.com/a"},
		`version "release/1" doesn't fit a label:`: {Version: "release/1"},
	} {
		if _, err := Objects(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestNoGitOpsToolPrunesACRD(t *testing.T) {
	for _, object := range render(t, Options{}) {
		marks := object.GetAnnotations()
		kept := marks["kustomize.toolkit.fluxcd.io/prune"] == "disabled" && marks["argocd.argoproj.io/sync-options"] == "Prune=false,Delete=false"
		if want := object.GetKind() == "CustomResourceDefinition"; kept != want {
			t.Errorf("%s %s is kept: %t, want %t", object.GetKind(), object.GetName(), kept, want)
		}
	}
}
