package main

import (
	"archive/zip"
	"encoding/pem"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing/fstest"

	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// baseFiles are what the image has beside the server. None comes from the machine's own system.
func baseFiles(checkout string) (fs.FS, error) {
	license, err := os.ReadFile(filepath.Join(checkout, "LICENSE"))
	if err != nil {
		return nil, err
	}
	files := fstest.MapFS{
		"LICENSE":                           file(0o644, license),
		"etc/ssl/certs/ca-certificates.crt": file(0o644, caRoots()),
		"etc/passwd":                        file(0o644, []byte("nonroot:x:65532:65532::/:/sbin/nologin\n")),
		"etc/group":                         file(0o644, []byte("nonroot:x:65532:\n")),
	}
	return files, addTimeZones(files)
}

// caRoots are Mozilla's, but for those that it trusts only under a condition, which PEM can't express.
func caRoots() []byte {
	var roots []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return roots
}

// addTimeZones adds those that come with Go.
func addTimeZones(files fstest.MapFS) error {
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return fmt.Errorf("finding GOROOT: %w", err)
	}
	archive, err := zip.OpenReader(filepath.Join(strings.TrimSpace(string(goroot)), "lib", "time", "zoneinfo.zip"))
	if err != nil {
		return fmt.Errorf("reading Go's time zones: %w", err)
	}
	defer archive.Close()
	for _, zone := range archive.File {
		data, err := fs.ReadFile(archive, zone.Name)
		if err != nil {
			return err
		}
		files["usr/share/zoneinfo/"+zone.Name] = file(0o644, data)
	}
	return nil
}
