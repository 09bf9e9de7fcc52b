package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

// standIn spares these tests the minutes that each platform takes. test/e2e builds the host's.
func standIn(pkg string, target platform) ([]byte, error) {
	return fmt.Appendf(nil, "%s for %s/%s", path.Base(pkg), target.os, target.arch), nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func build(t *testing.T, o options) string {
	t.Helper()
	o.checkout = "../.."
	if o.out == "" {
		o.out = t.TempDir()
	}
	if err := must(newRelease(o)).write(standIn); err != nil {
		t.Fatal(err)
	}
	return o.out
}

// contents reads a tree into "mode data" by name.
func contents(tree fs.FS) map[string]string {
	files := map[string]string{}
	return must(files, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name] = fmt.Sprintf("%o %s", must(entry.Info()).Mode(), must(fs.ReadFile(tree, name)))
		}
		return err
	}))
}

func untar(r io.Reader) map[string]string {
	files := map[string]string{}
	for archive := tar.NewReader(r); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		files[must(header, err).Name] = fmt.Sprintf("%o %s", header.Mode, must(io.ReadAll(archive)))
	}
}

func TestKrewFindsTheRightProgramForEachOfSixPlatforms(t *testing.T) {
	out := build(t, options{version: "v0.1.0", downloadURL: "https://example.com/v0.1.0/"})
	var manifest krewPlugin
	must(0, readYAML(filepath.Join(out, "rollout-gate.yaml"), &manifest))
	checksums := string(must(os.ReadFile(filepath.Join(out, "checksums.txt"))))

	var platforms []string
	for _, p := range manifest.Spec.Platforms {
		target := p.Selector.MatchLabels["os"] + "/" + p.Selector.MatchLabels["arch"]
		platforms = append(platforms, target)
		name := strings.TrimPrefix(p.URI, "https://example.com/v0.1.0/")
		data := must(os.ReadFile(filepath.Join(out, name)))
		if sum := fmt.Sprintf("%x", sha256.Sum256(data)); p.SHA256 != sum || !strings.Contains(checksums, sum+"  "+name+"\n") {
			t.Errorf("%s has the checksum %s, but krew expects %s, and the list is\n%s", name, sum, p.SHA256, checksums)
		}
		windows := strings.HasPrefix(target, "windows/")
		var files map[string]string
		if windows {
			files = contents(must(zip.NewReader(bytes.NewReader(data), int64(len(data)))))
		} else {
			files = untar(must(gzip.NewReader(bytes.NewReader(data))))
		}
		if files[p.Bin] != "755 kubectl-rollout_gate for "+target || !strings.Contains(files["LICENSE"], "Apache License") || strings.HasSuffix(p.Bin, ".exe") != windows {
			t.Errorf("%s has %v, and its %s is %q", name, slices.Sorted(maps.Keys(files)), p.Bin, files[p.Bin])
		}
	}
	if got := strings.Join(platforms, " "); got != "linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64" || manifest.Spec.Version != "v0.1.0" {
		t.Errorf("krew has %s for %s", manifest.Spec.Version, got)
	}
}

func TestTheImageHasEachArchitectureWithRootsAndTimeZones(t *testing.T) {
	top := must(layout.ImageIndexFromPath(filepath.Join(build(t, options{version: "v0.1.0"}), "image")))
	if err := validate.Index(top); err != nil {
		t.Fatal(err)
	}
	index := must(top.ImageIndex(must(top.IndexManifest()).Manifests[0].Digest))

	var platforms []string
	for _, entry := range must(index.IndexManifest()).Manifests {
		platforms = append(platforms, entry.Platform.String())
		image := must(index.Image(entry.Digest))
		config, files := must(image.ConfigFile()), untar(mutate.Extract(image))
		if got := files[config.Config.Entrypoint[0][1:]]; got != "755 rollout-gate-webhook for "+entry.Platform.String() {
			t.Errorf("the entry point of %s is %q", entry.Platform, got)
		}
		if config.Config.User != "65532:65532" || !config.Platform().Equals(*entry.Platform) {
			t.Errorf("%s runs as %q on %s", entry.Platform, config.Config.User, config.Platform())
		}
		roots, readable := strings.CutPrefix(files["etc/ssl/certs/ca-certificates.crt"], "644 ")
		if !readable || !x509.NewCertPool().AppendCertsFromPEM([]byte(roots)) || strings.Count(roots, "BEGIN CERTIFICATE") < 50 {
			t.Errorf("the CA roots of %s are %.40q", entry.Platform, roots)
		}
		berlin := must(time.LoadLocationFromTZData("", []byte(strings.TrimPrefix(files["usr/share/zoneinfo/Europe/Berlin"], "644 "))))
		if zone, _ := time.Date(2027, time.July, 1, 0, 0, 0, 0, berlin).Zone(); zone != "CEST" {
			t.Errorf("Berlin's summer is in %s", zone)
		}
	}
	if !slices.Equal(platforms, []string{"linux/amd64", "linux/arm64"}) {
		t.Errorf("the image is for %v", platforms)
	}
}

func TestTheSameSourceGivesTheSameBytesWhateverWasThereBefore(t *testing.T) {
	fresh := build(t, options{version: "v0.1.1"})
	used := build(t, options{version: "v0.1.0"})
	for _, dir := range []string{fresh, used} {
		must(0, os.WriteFile(filepath.Join(dir, "notes.txt"), []byte("someone's"), 0o600))
	}
	build(t, options{version: "v0.1.1", out: used})
	if want, got := contents(os.DirFS(fresh)), contents(os.DirFS(used)); !maps.Equal(want, got) {
		t.Errorf("these differ:\n%v\n%v", slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(got)))
	}
	archive := tar.NewReader(must(gzip.NewReader(must(os.DirFS(used).Open("kubectl-rollout_gate_v0.1.1_linux_amd64.tar.gz")))))
	if header := must(archive.Next()); header.ModTime.UTC().Year() != 1980 || header.Uid != 0 || header.Uname != "" {
		t.Errorf("an archive tells when and by whom it was built: %+v", header)
	}
}

func TestTheChartHasTheReleasesVersionAndImage(t *testing.T) {
	out := build(t, options{version: "v0.1.0-rc.1", image: "example.com:5000/a/b:1.10", platforms: "darwin/arm64"})
	files := untar(must(gzip.NewReader(must(os.DirFS(out).Open("rollout-gate-0.1.0-rc.1.tgz")))))
	for name, want := range map[string]string{
		"Chart.yaml":                    "version: \"0.1.0-rc.1\"\nappVersion: \"v0.1.0-rc.1\"\n",
		"values.yaml":                   "repository: \"example.com:5000/a/b\"\n  # The default is the chart's appVersion.\n  tag: \"1.10\"\n",
		"templates/generated/crds.yaml": "rolloutgates.rollout-gate.io",
	} {
		if got := files["rollout-gate/"+name]; !strings.Contains(got, want) {
			t.Errorf("%s lacks %q:\n%.600s", name, want, got)
		}
	}
}

func TestTheChartLeavesOutATagThatIsTheVersion(t *testing.T) {
	r := must(newRelease(options{checkout: "../..", out: ".", version: "v0.1.0", image: "example.com/a:v0.1.0"}))
	if values := untar(must(gzip.NewReader(bytes.NewReader(must(r.chart())))))["rollout-gate/values.yaml"]; !strings.Contains(values, `  tag: ""`) {
		t.Errorf("got\n%.600s", values)
	}
}

func TestAHostBuildHasOneArchiveAndAnImageForAmd64(t *testing.T) {
	r := must(newRelease(options{checkout: ".", out: ".", version: "v0.1.0", platforms: "host"}))
	if !slices.Equal(r.targets, []platform{{runtime.GOOS, runtime.GOARCH}}) || !slices.Equal(r.architectures, slices.Compact([]string{"amd64", runtime.GOARCH})) {
		t.Errorf("the plugin is for %v, and the image for %v", r.targets, r.architectures)
	}
}

func TestASeriesThatTheMetadataLacksIsAdded(t *testing.T) {
	var m metadata
	must(0, readYAML(filepath.Join(build(t, options{version: "v97.3.0-rc.1", platforms: "darwin/arm64"}), "metadata.yaml"), &m))
	if !slices.Contains(m.ReleaseSeries, series{97, 3, "v1beta2"}) || !slices.Contains(m.ReleaseSeries, series{0, 1, "v1beta2"}) {
		t.Errorf("got %v", m.ReleaseSeries)
	}
}

func TestAStrictBuildRefusesASeriesThatTheMetadataLacks(t *testing.T) {
	build(t, options{version: "v0.1.0", platforms: "darwin/arm64", strict: true})

	out := t.TempDir()
	err := must(newRelease(options{checkout: "../..", out: out, version: "v97.3.0", strict: true})).write(standIn)
	if err == nil || !strings.HasPrefix(err.Error(), "add v97.3 to metadata.yaml") || len(must(os.ReadDir(out))) > 0 {
		t.Errorf("got %v, and the files %v", err, must(os.ReadDir(out)))
	}
}

func TestOnlyWhatClusterctlWouldSubstituteIsEscaped(t *testing.T) {
	const text, want = `${A} and $${B} cost $$, but not $(C) or ^d$`, `$${A} and $$$${B} cost $$$$, but not $(C) or ^d$`
	if got := string(escapeVariables([]byte(text))); got != want {
		t.Errorf("got %s", got)
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for _, c := range []struct {
		options
		want string
	}{
		{options{version: "1.2.3"}, "VERSION"},
		{options{version: "v1.2"}, "VERSION"},
		{options{version: "v1.2.3+dirty"}, "VERSION"},
		{options{version: "v1.2.3", image: "webhook:v1"}, "IMAGE"},
		{options{version: "v1.2.3", image: "example.com/webhook"}, "IMAGE"},
		{options{version: "v1.2.3", downloadURL: "example.com/files"}, "DOWNLOAD_URL"},
		{options{version: "v1.2.3", platforms: "linux/amd64 plan9/386"}, `PLATFORMS has "plan9/386"`},
	} {
		c.checkout, c.out = ".", "."
		if _, err := newRelease(c.options); err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c.options, err)
		}
	}
}
