// Package management is the plugin's connection to a management cluster.
package management

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/plugin/internal/terminal"
)

const (
	// requestTimeout applies without --request-timeout, for which kubectl would wait for ever.
	requestTimeout = 30 * time.Second
	dialTimeout    = 10 * time.Second
	// fieldManager mustn't begin with "kubectl": Flux removes the fields of every manager that does, and so would end a pause.
	fieldManager = "rollout-gate-plugin"
	// PauseManager writes pauses and nothing else, so that its time in managedFields is the pause's age.
	PauseManager = "rollout-gate-pause"
)

// ErrNoKubeconfig means that nothing says where the management cluster is.
var ErrNoKubeconfig = errors.New("no kubeconfig names a cluster: set KUBECONFIG, --kubeconfig or --context to the management cluster's")

// Connection is a client for a management cluster.
type Connection struct {
	client.WithWatch
	// Config is what the client was made from. Its Timeout would end a watch, so the client's Watch has none.
	Config *rest.Config
	// Host is the API server's address, for messages.
	Host string
	// Namespace is the one that the flags or the kubeconfig name.
	Namespace string

	askUser sync.Once
	user    string
}

// Connect makes a client from kubectl's flags. It sends no request.
func Connect(flags *genericclioptions.ConfigFlags, warnings io.Writer) (*Connection, error) {
	loader := flags.ToRawKubeConfigLoader()
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) || errors.Is(err, genericclioptions.ErrEmptyConfig) || err == nil && isFallback(config, flags) {
		return nil, ErrNoKubeconfig
	}
	if err != nil {
		return nil, fmt.Errorf("can't use the kubeconfig: %w", err)
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return nil, fmt.Errorf("can't use the kubeconfig: %w", err)
	}

	config.Timeout = cmp.Or(config.Timeout, requestTimeout)
	config.Dial = (&net.Dialer{Timeout: dialTimeout}).DialContext
	config.WarningHandler = rest.NewWarningWriter(lineEscaper{warnings}, rest.WarningWriterOptions{Deduplicate: true})
	config.QPS = -1 // The plugin writes few objects at a time, and may have thousands to label.
	c, err := newClient(config)
	if err != nil {
		return nil, fmt.Errorf("can't use the kubeconfig: %w", err)
	}
	return &Connection{WithWatch: c, Config: config, Host: config.Host, Namespace: namespace}, nil
}

// newClient returns a client whose watches are exempt from the configuration's Timeout.
func newClient(config *rest.Config) (client.WithWatch, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = cmp.Or(config.UserAgent, rest.DefaultKubernetesUserAgent())
	timed, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	options := client.Options{Scheme: inventory.NewScheme(), FieldOwner: fieldManager, HTTPClient: timed}
	c, err := client.New(config, options)
	if err != nil {
		return nil, err
	}
	options.HTTPClient, options.Mapper = &http.Client{Transport: timed.Transport}, c.RESTMapper()
	watcher, err := client.NewWithWatch(config, options)
	return untimedWatches{c, watcher}, err
}

type untimedWatches struct {
	client.Client
	watcher client.WithWatch
}

func (c untimedWatches) Watch(ctx context.Context, list client.ObjectList, options ...client.ListOption) (watch.Interface, error) {
	return c.watcher.Watch(ctx, list, options...)
}

// isFallback reports whether the address is kubectl's last resort, localhost:8080, which nobody asked for.
func isFallback(config *rest.Config, flags *genericclioptions.ConfigFlags) bool {
	if config.Host != clientcmd.ClusterDefaults.Server || *flags.APIServer != "" {
		return false
	}
	raw, err := flags.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return false
	}
	for _, cluster := range raw.Clusters {
		if cluster.Server == config.Host {
			return false
		}
	}
	return true
}

// lineEscaper escapes the API server's warnings, each of which comes as one write of one line.
type lineEscaper struct{ out io.Writer }

func (w lineEscaper) Write(line []byte) (int, error) {
	_, err := fmt.Fprintln(w.out, terminal.Escape(string(bytes.TrimSuffix(line, []byte("\n")))))
	return len(line), err
}
