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
	"time"
)

// epoch dates every file, so that the same source gives the same bytes. ZIP knows no earlier year.
var epoch = time.Date(1980, time.January, 1, 0, 0, 0, 0, time.UTC)

// file is an entry of an archive or of a layer.
type file struct {
	name string
	mode fs.FileMode
	data []byte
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
	files := []file{{"LICENSE", 0o644, license}, {target.pluginName(), 0o755, program}}
	if target.os == "windows" {
		return zipped(files)
	}
	return tarball(files)
}

func tarball(files []file) ([]byte, error) {
	var out bytes.Buffer
	compressor := gzip.NewWriter(&out)
	archive := tar.NewWriter(compressor)
	for _, f := range files {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: f.name, Mode: int64(f.mode.Perm()), Size: int64(len(f.data)), ModTime: epoch}
		if f.mode.IsDir() {
			header.Typeflag, header.Name = tar.TypeDir, f.name+"/"
		}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(f.data); err != nil {
			return nil, err
		}
	}
	err := errors.Join(archive.Close(), compressor.Close())
	return out.Bytes(), err
}

func zipped(files []file) ([]byte, error) {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, f := range files {
		header := &zip.FileHeader{Name: f.name, Method: zip.Deflate, Modified: epoch}
		header.SetMode(f.mode)
		entry, err := archive.CreateHeader(header)
		if err != nil {
			return nil, err
		}
		if _, err := entry.Write(f.data); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return out.Bytes(), err
}
