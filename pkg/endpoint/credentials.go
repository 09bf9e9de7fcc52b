package endpoint

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// WithSecret adds a Secret's credentials to a Direct destination, if the Secret's label opts it in.
// Use it for each call, so that a new token or a removed label counts at once.
func (d Destination) WithSecret(ctx context.Context, reader client.Reader, key client.ObjectKey) (Destination, error) {
	ctx, cancel := context.WithTimeout(ctx, DefaultTimeout)
	defer cancel()
	secret := &corev1.Secret{}
	err := reader.Get(ctx, key, secret)
	// One message for both, so that a gate can't find out which Secrets exist.
	if apierrors.IsNotFound(err) || err == nil && secret.Labels[v1alpha1.CredentialsLabel] != "true" {
		return Destination{}, fmt.Errorf("there is no Secret %s with the label %s=true", key.Name, v1alpha1.CredentialsLabel)
	}
	if err != nil {
		return Destination{}, fmt.Errorf("reading Secret %s: %w", key.Name, err)
	}
	return d.withCredentials(secret)
}

func (d Destination) withCredentials(secret *corev1.Secret) (Destination, error) {
	transport := newTransport()
	config := transport.TLSClientConfig
	if ca, given := secret.Data[corev1.ServiceAccountRootCAKey]; given {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(ca) {
			return Destination{}, fmt.Errorf("the ca.crt of Secret %s has no PEM certificate", secret.Name)
		}
	}
	if cert, key := secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey]; len(cert)+len(key) > 0 {
		pair, err := tls.X509KeyPair(cert, key)
		if err != nil {
			return Destination{}, fmt.Errorf("the tls.crt and tls.key of Secret %s aren't a PEM certificate and its key", secret.Name)
		}
		config.Certificates = []tls.Certificate{pair}
		// A redirect to another origin drops the Authorization header, but would still show the certificate.
		allows, home := d.allows, origin(d.URL)
		d.allows = func(u *url.URL) bool { return allows(u) && origin(u) == home }
	}

	// A Secret made from a file has its last newline.
	text := func(key string) string { return strings.TrimRight(string(secret.Data[key]), "\r\n") }
	switch token, user, password := text(corev1.ServiceAccountTokenKey), text(corev1.BasicAuthUsernameKey), text(corev1.BasicAuthPasswordKey); {
	case token != "":
		d.authorization, d.secrets = "Bearer "+token, []string{token}
	case user+password != "":
		encoded := base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
		d.authorization, d.secrets = "Basic "+encoded, []string{encoded, password, user}
	case config.RootCAs == nil && config.Certificates == nil:
		return Destination{}, fmt.Errorf("the Secret %s has none of ca.crt, token, username, password and tls.crt", secret.Name)
	}
	d.transport = transport
	return d, nil
}

// newTransport gives each call a connection of its own, which no other gate's call can use.
func newTransport() *http.Transport {
	return &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		TLSClientConfig:        &tls.Config{MinVersion: tls.VersionTLS12},
		DisableKeepAlives:      true,
		MaxResponseHeaderBytes: maxReplyHeader,
	}
}

// Redact hides the credentials in a text that was made from a Reply.
func (d Destination) Redact(text string) string {
	for _, secret := range d.secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	return text
}
