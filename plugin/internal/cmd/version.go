package cmd

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/rollout-gate/rollout-gate/internal/version"
	"github.com/rollout-gate/rollout-gate/manifests"
	"github.com/rollout-gate/rollout-gate/plugin/internal/installation"
	"github.com/rollout-gate/rollout-gate/plugin/internal/terminal"
	"github.com/rollout-gate/rollout-gate/plugin/internal/view"
)

type versionOptions struct {
	*plugin
	clientOnly bool
	output     output
}

// versions is the document for scripts. What isn't known is left out.
type versions struct {
	Plugin string `json:"plugin"`
	// Server is what the running server says of itself.
	Server string `json:"server,omitempty"`
	// Manifests and Image are what its Deployment says.
	Manifests string `json:"manifests,omitempty"`
	Image     string `json:"image,omitempty"`
}

func newVersion(p *plugin) *cobra.Command {
	o := &versionOptions{plugin: p}
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the versions of the plugin and the server",
		Long: `
			Print the version of this plugin, of the server that runs, and of the installed manifests.
			Asking the server needs permission to create RolloutGates, but no gate is stored. A version that
			can't be read gives a warning, not an error.`,
		Example: `
			# Compare the plugin with the server
			kubectl rollout-gate version

			# Only the plugin's, for a script
			kubectl rollout-gate version --client -o json`,
		Args: arguments(none),
		RunE: o.run,
	}
	cmd.Flags().BoolVar(&o.clientOnly, "client", false, "Print only the plugin's version, and contact no cluster")
	o.output.addTo(cmd)
	return cmd
}

func (o *versionOptions) run(cmd *cobra.Command, _ []string) error {
	v := versions{Plugin: version.Get()}
	var unknown error
	if !o.clientOnly {
		unknown = o.ask(cmd.Context(), &v)
	}
	if err := errors.Join(cmd.Context().Err(), o.show(o.output, v, v.draw)); err != nil {
		return err
	}
	if unknown != nil {
		o.warn("no version from the server: " + unknown.Error())
	}
	return nil
}

func (o *versionOptions) ask(ctx context.Context, v *versions) error {
	c, err := o.Connect(o.flags, o.ErrOut)
	if err != nil {
		return err
	}
	v.Server, err = installation.Probe(ctx, c, c.Namespace)
	if meta.IsNoMatchError(err) {
		return errors.New("rollout-gate isn't installed in this cluster")
	}
	if _, unreachable := errors.AsType[*url.Error](err); unreachable {
		return c.Explain(err)
	}
	if deployment, err := installation.Deployment(ctx, c); err == nil {
		v.Manifests = manifests.VersionOf(deployment.Labels)
		if server := installation.Container(deployment); server != nil {
			v.Image = server.Image
		}
	}
	if apierrors.IsForbidden(err) && v.Image != "" {
		return nil // A viewer may not ask, and has learnt what it can.
	}
	return c.Explain(err)
}

func (v versions) draw(view.Options) (text string) {
	for _, row := range [][2]string{{"Plugin:", v.Plugin}, {"Server:", v.Server}, {"Manifests:", v.Manifests}, {"Image:", v.Image}} {
		if row[1] != "" {
			text += fmt.Sprintf("%-11s%s\n", row[0], terminal.Escape(row[1]))
		}
	}
	return text
}
