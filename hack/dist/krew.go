package main

import (
	"fmt"
	"os"
	"path/filepath"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// krewManifest has the name that a krew index requires.
const krewManifest = "rollout-gate.yaml"

type krewPlugin struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        struct {
		Name string `json:"name"`
	} `json:"metadata"`
	Spec struct {
		Version          string         `json:"version"`
		Homepage         string         `json:"homepage"`
		ShortDescription string         `json:"shortDescription"`
		Description      string         `json:"description"`
		Caveats          string         `json:"caveats"`
		Platforms        []krewPlatform `json:"platforms"`
	} `json:"spec"`
}

type krewPlatform struct {
	Selector metav1.LabelSelector `json:"selector"`
	URI      string               `json:"uri"`
	SHA256   string               `json:"sha256"`
	Bin      string               `json:"bin"`
}

// krew completes the manifest in krew/ with the archives.
func (r release) krew(archives assets) ([]byte, error) {
	var manifest krewPlugin
	if err := readYAML(filepath.Join(r.checkout, "krew", krewManifest), &manifest); err != nil {
		return nil, err
	}
	manifest.Spec.Version = r.version
	for _, target := range r.targets {
		name := r.archiveName(target)
		manifest.Spec.Platforms = append(manifest.Spec.Platforms, krewPlatform{
			Selector: metav1.LabelSelector{MatchLabels: map[string]string{"os": target.os, "arch": target.arch}},
			URI:      r.downloadURL + "/" + name,
			SHA256:   archives.checksum(name),
			Bin:      target.pluginName(),
		})
	}
	return yaml.Marshal(manifest)
}

// readYAML is strict, so that a field that our types lack isn't silently left out of the release.
func readYAML[T any](path string, into *T) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := yaml.UnmarshalStrict(data, into); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
