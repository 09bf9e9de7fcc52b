package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"k8s.io/apimachinery/pkg/util/version"
)

const (
	module       = "github.com/rollout-gate/rollout-gate"
	allPlatforms = "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64,windows/arm64"
)

// options are the flags as they were given.
type options struct {
	checkout, out, version, platforms, image, downloadURL string
	strict                                                bool
}

type platform struct{ os, arch string }

// release is what to build.
type release struct {
	checkout, out string
	version       string
	semantic      *version.Version
	platforms     []platform
	image         string
	// pushed is whether the image's name was given, and so may be the plugin's default.
	pushed      bool
	downloadURL string
	strict      bool
}

func newRelease(o options) (r release, err error) {
	r = release{
		checkout: o.checkout, out: o.out, version: o.version, strict: o.strict,
		image:       cmp.Or(o.image, "localhost/"+server+":"+o.version),
		pushed:      o.image != "",
		downloadURL: strings.TrimSuffix(cmp.Or(o.downloadURL, "https://"+module+"/releases/download/"+o.version), "/"),
	}
	if o.checkout == "" || o.out == "" {
		return r, errors.New("--checkout and --out are required")
	}
	// krew wants the v, and a tag of an image can't contain a +.
	if r.semantic, err = version.ParseSemantic(o.version); err != nil || !strings.HasPrefix(o.version, "v") || strings.Contains(o.version, "+") {
		return r, fmt.Errorf("VERSION must be like v1.2.3 or v1.2.3-rc.1, not %q", o.version)
	}
	// clusterctl refuses a name without its registry.
	if name, err := reference.ParseNamed(r.image); err != nil || reference.IsNameOnly(name) || strings.Contains(r.image, "@") {
		return r, fmt.Errorf("IMAGE must be like REGISTRY/PATH:TAG, not %q", r.image)
	}
	if u, err := url.Parse(r.downloadURL); err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return r, fmt.Errorf("DOWNLOAD_URL must be an http or https URL, not %q", r.downloadURL)
	}
	r.platforms, err = parsePlatforms(o.platforms)
	return r, err
}

func parsePlatforms(list string) ([]platform, error) {
	known := strings.Split(allPlatforms, ",")
	wanted := strings.Fields(strings.ReplaceAll(list, ",", " "))
	for _, name := range wanted {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("PLATFORMS has %q, which isn't among %s", name, allPlatforms)
		}
	}
	var platforms []platform
	for _, name := range known {
		if os, arch, _ := strings.Cut(name, "/"); len(wanted) == 0 || slices.Contains(wanted, name) {
			platforms = append(platforms, platform{os, arch})
		}
	}
	return platforms, nil
}

// architectures are the image's: every one that the plugin is built for.
func (r release) architectures() []string {
	var all []string
	for _, p := range r.platforms {
		all = append(all, p.arch)
	}
	slices.Sort(all)
	return slices.Compact(all)
}
