// Command dist builds a release with nothing but Go. "make dist" runs it.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/version"
)

func main() {
	var o options
	pflag.StringVar(&o.checkout, "checkout", "", "The root of the repository.")
	pflag.StringVar(&o.out, "out", "", "The directory to write to.")
	pflag.StringVar(&o.version, "version", "", "The release, such as v0.1.0.")
	pflag.StringVar(&o.platforms, "platforms", "", "The plugin's platforms, such as linux/amd64,darwin/arm64, or host for this machine's. The default is all six.")
	pflag.StringVar(&o.image, "image", "", "The name that the image will be pushed under.")
	pflag.StringVar(&o.downloadURL, "download-url", "", "The URL of the directory from which krew will get the archives.")
	pflag.BoolVar(&o.strict, "strict", false, "Refuse a version whose series metadata.yaml lacks, as a release that is to be published must.")
	pflag.Parse()

	r, err := newRelease(o)
	if err == nil {
		err = r.write(r.compile)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
	fmt.Printf("Wrote %s to %s, with the image named %s.\n", r.version, r.out, r.image)
}

const (
	module       = "github.com/rollout-gate/rollout-gate"
	allPlatforms = "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64,windows/arm64"
	// host stands for the platform of the machine that builds.
	host = "host"
)

// options are the flags as they were given.
type options struct {
	checkout, out, version, platforms, image, downloadURL string
	strict                                                bool
}

type platform struct{ os, arch string }

// release is what to build: the options with their defaults, and what was parsed from them.
type release struct {
	options
	semantic *version.Version
	targets  []platform
	// architectures are the image's.
	architectures []string
	// pushed is whether the image's name was given, and so may be the plugin's default.
	pushed bool
}

func newRelease(o options) (r release, err error) {
	r = release{options: o, pushed: o.image != ""}
	r.image = cmp.Or(o.image, "localhost/"+server+":"+o.version)
	r.downloadURL = strings.TrimSuffix(cmp.Or(o.downloadURL, "https://"+module+"/releases/download/"+o.version), "/")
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
	r.targets, r.architectures, err = parsePlatforms(o.platforms)
	return r, err
}

// parsePlatforms gives the image every architecture that the plugin is built for.
func parsePlatforms(list string) (platforms []platform, architectures []string, err error) {
	known := strings.Split(allPlatforms, ",")
	wanted := strings.Fields(strings.ReplaceAll(list, ",", " "))
	for i, name := range wanted {
		if name == host {
			// A laptop with an Arm processor often builds for Nodes that have none.
			wanted[i], architectures = runtime.GOOS+"/"+runtime.GOARCH, append(architectures, "amd64")
		}
		if !slices.Contains(known, wanted[i]) {
			return nil, nil, fmt.Errorf("PLATFORMS has %q, which isn't %s or among %s", wanted[i], host, allPlatforms)
		}
	}
	for _, name := range known {
		if os, arch, _ := strings.Cut(name, "/"); len(wanted) == 0 || slices.Contains(wanted, name) {
			platforms, architectures = append(platforms, platform{os, arch}), append(architectures, arch)
		}
	}
	slices.Sort(architectures)
	return platforms, slices.Compact(architectures), nil
}
