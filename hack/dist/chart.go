package main

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing/fstest"

	"github.com/rollout-gate/rollout-gate/manifests"
)

func (r release) chartVersion() string { return strings.TrimPrefix(r.version, "v") }

// chartName is what "helm package" would call the archive.
func (r release) chartName() string { return manifests.Name + "-" + r.chartVersion() + ".tgz" }

// chart packs the Helm chart with the release's version and image. It edits lines, so that the values keep their comments.
func (r release) chart() ([]byte, error) {
	colon := strings.LastIndex(r.image, ":")
	tag := r.image[colon+1:]
	if tag == r.version {
		tag = "" // The chart then takes its appVersion. "helm upgrade --reuse-values" would keep a tag that is written out.
	}
	edits := map[string]map[string]string{
		"Chart.yaml":  {"version: 0.0.0-dev": r.chartVersion(), "appVersion: dev": r.version},
		"values.yaml": {"  repository: " + server: r.image[:colon], `  tag: ""`: tag},
	}
	source, files := os.DirFS(filepath.Join(r.checkout, "charts", manifests.Name)), fstest.MapFS{}
	err := fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(source, name)
		if err != nil {
			return err
		}
		text := string(data)
		for line, value := range edits[name] {
			before, after, found := strings.Cut(text, "\n"+line+"\n")
			if !found {
				return fmt.Errorf("the chart's %s lacks the line %q", name, line)
			}
			key, _, _ := strings.Cut(line, ":")
			text = fmt.Sprintf("%s\n%s: %q\n%s", before, key, value, after)
		}
		files[path.Join(manifests.Name, name)] = file(0o644, []byte(text))
		return nil
	})
	if err != nil {
		return nil, err
	}
	return tarball(files)
}
