package steps

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"time"

	"k8s.io/client-go/rest"
)

const (
	defaultTimeout = 10 * time.Second
	// maxReply is counted after decompression.
	maxReply     = 1 << 20
	maxRedirects = 5
)

// destination is somewhere that a step may call.
type destination struct {
	base      *url.URL
	transport http.RoundTripper
	// allows says where a redirect may lead. With none, a redirect is the reply.
	allows func(*url.URL) bool
}

type request struct {
	method  string
	url     *url.URL
	header  http.Header
	body    []byte
	timeout time.Duration
}

type reply struct {
	status int
	body   []byte
	// elsewhere is true when redirects ended on another path than the one asked for.
	elsewhere bool
}

// statusText is in our own words: a server's may be anything.
func (r reply) statusText() string {
	return strings.TrimSpace(fmt.Sprint(r.status, " ", http.StatusText(r.status)))
}

// refusal is why we wouldn't follow a redirect.
type refusal string

func (r refusal) Error() string { return string(r) }

// throughAPIServer is a path of a workload cluster's API server. It follows no redirect, since the
// transport would send the cluster's credentials wherever a proxied Pod pointed.
func throughAPIServer(config *rest.Config, path ...string) (destination, error) {
	if config == nil {
		return destination{}, ErrUnreachable
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return destination{}, ErrUnreachable
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return destination{}, ErrUnreachable
	}
	server.Path = "/" + strings.TrimPrefix(server.Path, "/")
	return destination{base: server.JoinPath(path...), transport: transport}, nil
}

// call's errors are stable, and hold nothing that was sent or received.
func (d destination) call(ctx context.Context, r request) (reply, error) {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, r.method, r.url.String(), bytes.NewReader(r.body))
	if err != nil {
		return reply{}, errors.New("the URL is invalid")
	}
	req.Header.Set("User-Agent", "rollout-gate")
	maps.Copy(req.Header, r.header)

	response, err := (&http.Client{Transport: d.transport, CheckRedirect: d.checkRedirect}).Do(req)
	if err != nil {
		return reply{}, whyNoReply(ctx, err, r.timeout)
	}
	defer response.Body.Close()
	if r.method == http.MethodPost && response.StatusCode/100 == 2 {
		return reply{status: response.StatusCode}, nil // It is done, whatever becomes of the body.
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReply+1))
	if err != nil {
		return reply{}, whyNoReply(ctx, err, r.timeout)
	}
	if len(body) > maxReply {
		return reply{}, errors.New("the answer is larger than 1 MiB")
	}
	elsewhere := strings.TrimSuffix(response.Request.URL.Path, "/") != strings.TrimSuffix(req.URL.Path, "/")
	return reply{status: response.StatusCode, body: body, elsewhere: elsewhere}, nil
}

func (d destination) checkRedirect(next *http.Request, via []*http.Request) error {
	switch {
	case d.allows == nil:
		return http.ErrUseLastResponse
	case len(via) > maxRedirects:
		return refusal("it redirects too often")
	case !d.allows(next.URL):
		return refusal("it redirects to a URL that isn't allowed")
	case next.Method != via[0].Method:
		// A login page that answers the GET with 200 would pass for the action.
		return refusal("it redirects the POST to a GET")
	}
	next.Header.Del("Referer")
	// net/http would keep it for a subdomain, another port or plain HTTP.
	if origin(next.URL) != origin(via[0].URL) {
		next.Header.Del("Authorization")
	}
	return nil
}

func origin(u *url.URL) string {
	port := u.Port()
	if port == "" {
		port = map[string]string{"http": "80", "https": "443"}[u.Scheme]
	}
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), port)
}

func whyNoReply(ctx context.Context, err error, timeout time.Duration) error {
	if refused, ok := errors.AsType[refusal](err); ok {
		return refused
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("its certificate isn't trusted")
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("its host can't be resolved")
	}
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("no answer within %s", timeout)
	case errors.Is(err, syscall.ECONNREFUSED):
		return errors.New("the connection is refused")
	default:
		return errors.New("the connection failed")
	}
}
