package main

import (
	"bytes"
	"io"
	"io/fs"
	"path/filepath"
	"testing/fstest"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	layers "github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// imageDir has the image as an OCI layout.
const imageDir = "image"

// imageIndex builds the server's image for each architecture.
func (r release) imageIndex(compile compiler) (v1.ImageIndex, error) {
	base, err := baseFiles(r.checkout)
	if err != nil {
		return nil, err
	}
	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, arch := range r.architectures {
		program, err := compile("./webhook/"+server, platform{"linux", arch})
		if err != nil {
			return nil, err
		}
		image, err := r.imageOf(arch, base, fstest.MapFS{server: file(0o755, program)})
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}})
	}
	return index, nil
}

// imageOf puts each tree of files into a layer, on an empty base.
func (r release) imageOf(arch string, contents ...fs.FS) (v1.Image, error) {
	image := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err := mutate.ConfigFile(image, &v1.ConfigFile{
		OS: "linux", Architecture: arch, Created: v1.Time{Time: epoch}, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/" + server},
			// In numbers, or the kubelet couldn't check runAsNonRoot.
			User: "65532:65532",
			Labels: map[string]string{
				"org.opencontainers.image.title":    server,
				"org.opencontainers.image.version":  r.version,
				"org.opencontainers.image.source":   "https://" + module,
				"org.opencontainers.image.licenses": "Apache-2.0",
			},
		},
	})
	if err != nil {
		return nil, err
	}
	for _, files := range contents {
		data, err := tarball(files)
		if err != nil {
			return nil, err
		}
		layer, err := layers.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }, layers.WithMediaType(types.OCILayer))
		if err != nil {
			return nil, err
		}
		if image, err = mutate.AppendLayers(image, layer); err != nil {
			return nil, err
		}
	}
	return image, nil
}

// writeImage makes the index the layout's only entry, which is what crane, skopeo and containerd take as the image.
func (r release) writeImage(index v1.ImageIndex) error {
	path, err := layout.Write(filepath.Join(r.out, imageDir), empty.Index)
	if err != nil {
		return err
	}
	return path.AppendIndex(index, layout.WithAnnotations(map[string]string{
		"org.opencontainers.image.ref.name": r.version,
		"io.containerd.image.name":          r.image,
	}))
}
