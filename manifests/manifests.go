// Package manifests builds this directory's kustomization into the programs that install it.
package manifests

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/distribution/reference"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"
	"sigs.k8s.io/yaml"
)

const (
	// Namespace is where the server runs.
	Namespace = "rollout-gate-system"
	// Name is that of the Deployment, the Service, the webhook configurations and most other objects.
	Name = "rollout-gate"
	// Container is the server's container. clusterctl waits only for one of this name.
	Container = "manager"

	versionLabel = "app.kubernetes.io/version"
)

//go:embed *.yaml */*.yaml
var files embed.FS

// Options are what differs between installs. The zero Options give what "kubectl kustomize" gives.
type Options struct {
	// Image is the server's image.
	Image string
	// Version labels every object. VersionOf reads it back.
	Version string
}

// Objects returns the install, in an order in which it can be applied.
func Objects(options Options) ([]*unstructured.Unstructured, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	resources, err := kustomize()
	if err != nil {
		return nil, fmt.Errorf("rendering the manifests: %w", err)
	}
	var objects []*unstructured.Unstructured
	for _, r := range resources {
		object, err := options.finish(r)
		if err != nil {
			return nil, fmt.Errorf("rendering %s %s: %w", r.GetKind(), r.GetName(), err)
		}
		objects = append(objects, object)
	}
	return objects, nil
}

// YAML writes objects as one stream of documents.
func YAML(objects []*unstructured.Unstructured) ([]byte, error) {
	var documents [][]byte
	for _, object := range objects {
		document, err := yaml.Marshal(object)
		if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
	return bytes.Join(documents, []byte("---\n")), nil
}

// VersionOf returns the version that an installed object's labels tell, or "".
func VersionOf(labels map[string]string) string {
	return strings.ReplaceAll(labels[versionLabel], "_", "+")
}

func (o Options) versionValue() string { return strings.ReplaceAll(o.Version, "+", "_") }

func (o Options) validate() error {
	if _, err := reference.ParseNormalizedNamed(o.Image); err != nil && o.Image != "" {
		return fmt.Errorf("%q is not an image's name: %w", o.Image, err)
	}
	if problems := validation.IsValidLabelValue(o.versionValue()); len(problems) > 0 {
		return fmt.Errorf("version %q doesn't fit a label: %s", o.Version, problems[0])
	}
	return nil
}

func (o Options) finish(r *resource.Resource) (*unstructured.Unstructured, error) {
	if o.Image != "" && r.GetKind() == "Deployment" {
		container := kyaml.Lookup("spec", "template", "spec", "containers", "[name="+Container+"]")
		if err := r.PipeE(container, kyaml.SetField("image", kyaml.NewStringRNode(o.Image))); err != nil {
			return nil, err
		}
	}
	object := &unstructured.Unstructured{}
	data, err := r.MarshalJSON()
	if err = errors.Join(err, object.UnmarshalJSON(data)); err != nil {
		return nil, err
	}
	if o.Version != "" {
		object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{versionLabel: o.versionValue()}))
	}
	return object, nil
}

func kustomize() ([]*resource.Resource, error) {
	memory := filesys.MakeFsInMemory()
	err := fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := files.ReadFile(path)
		return errors.Join(err, memory.WriteFile(path, data))
	})
	if err != nil {
		return nil, err
	}
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionLegacy
	rendered, err := krusty.MakeKustomizer(options).Run(memory, filesys.Separator)
	if err != nil {
		return nil, err
	}
	return rendered.Resources(), nil
}
