package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing/fstest"
	"time"
)

// epoch dates every file, so that the same source gives the same bytes. ZIP knows no earlier year.
var epoch = time.Date(1980, time.January, 1, 0, 0, 0, 0, time.UTC)

// file is an entry of an archive or of a layer.
func file(mode fs.FileMode, data []byte) *fstest.MapFile {
	return &fstest.MapFile{Mode: mode, Data: data, ModTime: epoch}
}

func (p platform) pluginName() string {
	if p.os == "windows" {
		return plugin + ".exe"
	}
	return plugin
}

func (r release) archiveName(target platform) string {
	extension := "tar.gz"
	if target.os == "windows" {
		extension = "zip"
	}
	return fmt.Sprintf("%s_%s_%s_%s.%s", plugin, r.version, target.os, target.arch, extension)
}

func (r release) archive(compile compiler, target platform) ([]byte, error) {
	license, err := os.ReadFile(filepath.Join(r.checkout, "LICENSE"))
	if err != nil {
		return nil, err
	}
	program, err := compile("./plugin/"+plugin, target)
	if err != nil {
		return nil, err
	}
	files := fstest.MapFS{"LICENSE": file(0o644, license), target.pluginName(): file(0o755, program)}
	if target.os == "windows" {
		return zipped(files)
	}
	return tarball(files)
}

func tarball(files fs.FS) ([]byte, error) {
	var out bytes.Buffer
	compressor := gzip.NewWriter(&out)
	archive := tar.NewWriter(compressor)
	err := errors.Join(archive.AddFS(files), archive.Close(), compressor.Close())
	return out.Bytes(), err
}

func zipped(files fs.FS) ([]byte, error) {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	err := errors.Join(archive.AddFS(files), archive.Close())
	return out.Bytes(), err
}
