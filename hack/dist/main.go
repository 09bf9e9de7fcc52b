// Command dist builds a release with nothing but Go. "make dist" runs it.
package main

import (
	"fmt"
	"os"

	"github.com/spf13/pflag"
)

func main() {
	var o options
	pflag.StringVar(&o.checkout, "checkout", "", "The root of the repository.")
	pflag.StringVar(&o.out, "out", "", "The directory to write to.")
	pflag.StringVar(&o.version, "version", "", "The release, such as v0.1.0.")
	pflag.StringVar(&o.platforms, "platforms", "", "The plugin's platforms, such as linux/amd64,darwin/arm64. The default is all six.")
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
