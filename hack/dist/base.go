package main

import (
	"archive/zip"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// baseFiles are what the image has beside the server. None comes from the machine's own system.
func baseFiles(checkout string) ([]file, error) {
	zones, zonesErr := timeZones()
	license, licenseErr := os.ReadFile(filepath.Join(checkout, "LICENSE"))
	return withDirectories(append(zones,
		file{"LICENSE", 0o644, license},
		file{"etc/ssl/certs/ca-certificates.crt", 0o644, caRoots()},
		file{"etc/passwd", 0o644, []byte("nonroot:x:65532:65532::/:/sbin/nologin\n")},
		file{"etc/group", 0o644, []byte("nonroot:x:65532:\n")},
	)), errors.Join(zonesErr, licenseErr)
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

// timeZones are those that come with Go.
func timeZones() ([]file, error) {
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return nil, fmt.Errorf("finding GOROOT: %w", err)
	}
	archive, err := zip.OpenReader(filepath.Join(strings.TrimSpace(string(goroot)), "lib", "time", "zoneinfo.zip"))
	if err != nil {
		return nil, fmt.Errorf("reading Go's time zones: %w", err)
	}
	defer archive.Close()
	var zones []file
	err = fs.WalkDir(archive, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(archive, name)
		zones = append(zones, file{"usr/share/zoneinfo/" + name, 0o644, data})
		return err
	})
	return zones, err
}

// withDirectories sorts files and adds their parents, whose modes would otherwise be the runtime's choice.
func withDirectories(files []file) []file {
	all := slices.Clone(files)
	for _, f := range files {
		for dir := path.Dir(f.name); dir != "."; dir = path.Dir(dir) {
			all = append(all, file{name: dir, mode: fs.ModeDir | 0o755})
		}
	}
	slices.SortFunc(all, func(a, b file) int { return strings.Compare(a.name, b.name) })
	return slices.CompactFunc(all, func(a, b file) bool { return a.name == b.name })
}
