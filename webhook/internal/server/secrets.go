package server

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/component-base/logs"
)

// mostVerbose is the last level at which client-go logs no bodies of requests and answers, such as Secrets.
const mostVerbose = 7

func keepSecretsOut(o *logs.Options) {
	o.Verbosity = min(o.Verbosity, mostVerbose)
	for i := range o.VModule {
		o.VModule[i].Verbosity = min(o.VModule[i].Verbosity, mostVerbose)
	}
}

// withoutURL keeps the URL out of pflag's error, since it may contain a password.
func withoutURL(_ *cobra.Command, err error) error {
	if bad, ok := errors.AsType[*pflag.InvalidValueError](err); ok && bad.GetFlag().Name == "allow-url" {
		return fmt.Errorf("--allow-url %w", bad.Unwrap())
	}
	return err
}
