// Package endpoint is the HTTP client of the steps that call out: which URLs they may call, with which
// credentials, and within which limits.
package endpoint

import (
	"bytes"
	"cmp"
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
	// DefaultTimeout is how long a call may take, unless its step says otherwise.
	DefaultTimeout = 10 * time.Second
	// MaxReply limits a reply's body, counted after decompression.
	MaxReply       = 1 << 20
	maxReplyHeader = 64 << 10
	maxRedirects   = 5
)

// Destination is a URL that may be called, and the way to it.
type Destination struct {
	URL *url.URL

	transport http.RoundTripper
	// allows says where a redirect may lead. If it is nil, a redirect is the reply.
	allows        func(*url.URL) bool
	authorization string
	// secrets are the credentials that an endpoint might repeat.
	secrets []string
}

// Request is one call of a Destination.
type Request struct {
	Method  string
	Header  http.Header
	Body    []byte
	Timeout time.Duration
}

// Reply is a Destination's answer.
type Reply struct {
	Status int
	Body   []byte
	// Elsewhere is true when redirects ended on another path than the one asked for.
	Elsewhere bool
}

// StatusText is the status in our own words, since a server may send any text.
func (r Reply) StatusText() string {
	return strings.TrimSpace(fmt.Sprint(r.Status, " ", http.StatusText(r.Status)))
}

// refusal is why we wouldn't follow a redirect.
type refusal string

func (r refusal) Error() string { return string(r) }

// Direct returns the Destination for a URL, or an error if the URL isn't allowed.
func Direct(u *url.URL, allowed *AllowedURLs) (Destination, error) {
	if !allowed.Allows(u) {
		return Destination{}, notAllowed(u)
	}
	return Destination{URL: u, transport: newTransport(), allows: allowed.Allows}, nil
}

// ThroughAPIServer returns the Destination for a path of a cluster's API server. It follows no redirect, since the
// transport would send the cluster's credentials wherever a proxied Pod pointed.
func ThroughAPIServer(config *rest.Config, path ...string) (Destination, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return Destination{}, err
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return Destination{}, err
	}
	server.Path = "/" + strings.TrimPrefix(server.Path, "/")
	return Destination{URL: server.JoinPath(path...), transport: transport}, nil
}

// Call sends a request. The same fault gives the same error, which repeats nothing that was sent or received.
func (d Destination) Call(ctx context.Context, r Request) (Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, r.Method, d.URL.String(), bytes.NewReader(r.Body))
	if err != nil {
		return Reply{}, errors.New("the URL is invalid")
	}
	req.Header.Set("User-Agent", "rollout-gate")
	maps.Copy(req.Header, r.Header)
	if d.authorization != "" {
		req.Header.Set("Authorization", d.authorization)
	}

	response, err := (&http.Client{Transport: d.transport, CheckRedirect: d.checkRedirect}).Do(req)
	if err != nil {
		return Reply{}, whyNoReply(ctx, err, r.Timeout)
	}
	defer response.Body.Close()
	if r.Method == http.MethodPost && response.StatusCode/100 == 2 {
		return Reply{Status: response.StatusCode}, nil // It is done, whatever becomes of the body.
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, MaxReply+1))
	if err != nil {
		return Reply{}, whyNoReply(ctx, err, r.Timeout)
	}
	if len(body) > MaxReply {
		return Reply{}, errors.New("the answer is larger than 1 MiB")
	}
	elsewhere := strings.TrimSuffix(response.Request.URL.Path, "/") != strings.TrimSuffix(req.URL.Path, "/")
	return Reply{Status: response.StatusCode, Body: body, Elsewhere: elsewhere}, nil
}

func (d Destination) checkRedirect(next *http.Request, via []*http.Request) error {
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
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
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
