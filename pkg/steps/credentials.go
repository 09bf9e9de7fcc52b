package steps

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

// maxReplyHeader is to a reply's header what maxReply is to its body.
const maxReplyHeader = 64 << 10

// credentials is what a step's Secret gives for calling a URL.
type credentials struct {
	tls           *tls.Config
	authorization string
	// secrets are the strings that an endpoint might repeat.
	secrets []string
}

// readCredentials reads the Secret for every call, so a new token or a removed label counts at once.
func readCredentials(ctx context.Context, r *run, name string) (credentials, error) {
	c := credentials{tls: &tls.Config{MinVersion: tls.VersionTLS12}}
	if name == "" {
		return c, nil
	}
	ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
	defer cancel()
	secret, err := r.secret(ctx, name)
	if err != nil {
		return c, err
	}

	if ca, given := secret.Data[corev1.ServiceAccountRootCAKey]; given {
		if c.tls.RootCAs = x509.NewCertPool(); !c.tls.RootCAs.AppendCertsFromPEM(ca) {
			return c, fmt.Errorf("the ca.crt of Secret %s has no PEM certificate", name)
		}
	}
	if cert, key := secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey]; len(cert)+len(key) > 0 {
		pair, err := tls.X509KeyPair(cert, key)
		if err != nil {
			return c, fmt.Errorf("the tls.crt and tls.key of Secret %s aren't a PEM certificate and its key", name)
		}
		c.tls.Certificates = []tls.Certificate{pair}
	}

	// A Secret made from a file has its last newline.
	text := func(key string) string { return strings.TrimRight(string(secret.Data[key]), "\r\n") }
	switch token, user, password := text(corev1.ServiceAccountTokenKey), text(corev1.BasicAuthUsernameKey), text(corev1.BasicAuthPasswordKey); {
	case token != "":
		c.authorization, c.secrets = "Bearer "+token, []string{token}
	case user+password != "":
		encoded := base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
		c.authorization, c.secrets = "Basic "+encoded, []string{encoded, password, user}
	case c.tls.RootCAs == nil && c.tls.Certificates == nil:
		return c, fmt.Errorf("the Secret %s has none of ca.crt, token, username, password and tls.crt", name)
	}
	return c, nil
}

// applyTo gives a call a connection of its own, which no other gate's call can use.
func (c credentials) applyTo(to destination, header http.Header) destination {
	to.transport = &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: c.tls, DisableKeepAlives: true, MaxResponseHeaderBytes: maxReplyHeader}
	if c.authorization != "" {
		header.Set("Authorization", c.authorization)
	}
	if c.tls.Certificates != nil {
		// Unlike a header, a certificate can't be dropped on the way.
		allows, home := to.allows, origin(to.base)
		to.allows = func(u *url.URL) bool { return allows(u) && origin(u) == home }
	}
	return to
}

func (c credentials) redact(text string) string {
	for _, secret := range c.secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	return text
}

// secret reads a Secret of the gate's namespace, if its label opts it in.
func (r *run) secret(ctx context.Context, name string) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	err := r.engine.Management.Get(ctx, client.ObjectKey{Namespace: r.step.Gate.Namespace, Name: name}, secret)
	// One message for both, so that a gate can't find out which Secrets exist.
	if apierrors.IsNotFound(err) || err == nil && secret.Labels[v1alpha1.CredentialsLabel] != "true" {
		return nil, fmt.Errorf("there is no Secret %s with the label %s=true", name, v1alpha1.CredentialsLabel)
	}
	if err != nil {
		return nil, fmt.Errorf("reading Secret %s: %w", name, err)
	}
	return secret, nil
}
