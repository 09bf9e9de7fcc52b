//go:build node

package node

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing/fstest"
)

// busyboxImage is Debian's busybox, under the name that the shipped examples use.
const busyboxImage = "busybox:1.37"

// writeImages writes the archives that each machine imports, in place of images from public registries.
func writeImages(ctx context.Context, dir string) error {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	return errors.Join(writeBusybox(ctx, filepath.Join(dir, "busybox.tar")), writePrometheus(ctx, filepath.Join(dir, "prometheus.tar")))
}

func writeBusybox(ctx context.Context, path string) error {
	files := fstest.MapFS{}
	applets, err := output(ctx, "busybox", "--list")
	if err != nil {
		return err
	}
	for applet := range strings.FieldsSeq(applets) {
		files["bin/"+applet] = &fstest.MapFile{Mode: os.ModeSymlink | 0o777, Data: []byte("busybox")}
	}
	if files["bin/busybox"], err = programFile("busybox"); err != nil {
		return err
	}
	return writeImage(path, busyboxImage, files)
}

func writePrometheus(ctx context.Context, path string) error {
	program, err := exec.LookPath("prometheus")
	if err != nil {
		return err
	}
	libraries, err := output(ctx, "ldd", program)
	if err != nil {
		return err
	}
	files := fstest.MapFS{}
	for _, library := range regexp.MustCompile(`/\S+`).FindAllString(libraries, -1) {
		data, err := os.ReadFile(library)
		if err != nil {
			return err
		}
		files[library[1:]] = &fstest.MapFile{Mode: 0o755, Data: data}
	}
	if files["bin/prometheus"], err = programFile(program); err != nil {
		return err
	}
	return writeImage(path, "prometheus:debian", files)
}

func programFile(name string) (*fstest.MapFile, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(path)
	return &fstest.MapFile{Mode: 0o755, Data: data}, err
}

// writeImage writes an image of one layer, in the format of "docker save". Its command suits a Pod's sandbox.
func writeImage(path, name string, files fstest.MapFS) error {
	layer, err := tarOf(files)
	if err != nil {
		return err
	}
	archive, err := tarOf(fstest.MapFS{
		"layer.tar":     {Data: layer},
		"manifest.json": {Data: fmt.Appendf(nil, `[{"Config": "config.json", "RepoTags": [%q], "Layers": ["layer.tar"]}]`, name)},
		"config.json": {Data: fmt.Appendf(nil, `{
			"os": "linux", "architecture": %q, "rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]},
			"config": {"Cmd": ["sleep", "infinity"], "Env": ["PATH=/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin"]}
		}`, runtime.GOARCH, sha256.Sum256(layer))},
	})
	if err != nil {
		return err
	}
	return os.WriteFile(path, archive, 0o600)
}

func tarOf(files fstest.MapFS) ([]byte, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	err := errors.Join(w.AddFS(files), w.Close())
	return archive.Bytes(), err
}
