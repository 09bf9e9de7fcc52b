package doctor

import (
	"cmp"
	"context"
	"crypto/x509"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/manifests"
	"github.com/rollout-gate/rollout-gate/plugin/internal/installation"
)

const injectCAFrom = "cert-manager.io/inject-ca-from"

// managedCertificate is what we read of cert-manager's Certificate.
type managedCertificate struct {
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
		NotBefore  metav1.Time        `json:"notBefore"`
		NotAfter   metav1.Time        `json:"notAfter"`
	} `json:"status"`
}

// distrusts reports whether the API server's failure to call a webhook is about its certificate.
func distrusts(cause string) bool {
	return strings.Contains(cause, "x509:") || strings.Contains(cause, "unable to load root certificates")
}

func (e *exam) certificate(ctx context.Context) []Finding {
	var findings []Finding
	if cause, down := e.unanswered(); down && distrusts(cause) {
		findings = append(findings, problem("The API server doesn't trust the server's certificate: %s", sentence(cause)).
			fix("The webhooks' caBundle must contain the certificate's issuer. Fix any other Certificate problem below. If there is none, the server has an old certificate, so restart it:",
				"kubectl", "rollout", "restart", "-n", e.serverNamespace(), "deployment/"+manifests.Name))
	}

	var source string
	var expiries []time.Time
	for _, set := range e.webhooks {
		switch {
		case apierrors.IsNotFound(set.err):
			findings = append(findings, notChecked("There is no webhook configuration, so there is no caBundle to check."))
		case set.err != nil:
			findings = append(findings, e.unread("the webhook configurations", set.err))
		}
		for _, w := range set.value.Webhooks {
			if w.ClientConfig.Service != nil {
				source = cmp.Or(source, set.value.Annotations[injectCAFrom])
			}
			expiry, faults := e.bundle(set.name, w)
			findings, expiries = append(findings, faults...), append(expiries, expiry...)
		}
	}
	findings = slices.CompactFunc(findings, sameMessage)
	// With no such annotation, or a server outside the cluster, the certificate is someone else's to make.
	if namespace, name, managed := strings.Cut(source, "/"); managed {
		findings = append(findings, e.managed(ctx, client.ObjectKey{Namespace: namespace, Name: name})...)
	}
	if len(expiries) == 0 {
		return orElse(findings, ok("No webhook has a caBundle, so the API server's own roots apply."))
	}
	return orElse(findings, ok("The webhooks' caBundle is valid until %s.", day(slices.MinFunc(expiries, time.Time.Compare))))
}

// bundle returns when a webhook's CA bundle expires, if it has one, and what is wrong with it.
func (e *exam) bundle(configuration string, w admissionv1.ValidatingWebhook) ([]time.Time, []Finding) {
	const remedy = "cert-manager's cainjector writes it from the Certificate. Check that it runs:"
	injector := []string{"kubectl", "get", "pods", "-A", "-l", "app.kubernetes.io/component=cainjector"}
	if len(w.ClientConfig.CABundle) == 0 && w.ClientConfig.Service == nil {
		return nil, nil
	}
	authorities, err := certutil.ParseCertsPEM(w.ClientConfig.CABundle)
	if err != nil {
		return nil, []Finding{problem("%s has no certificate in its caBundle.", configuration).fix(remedy, injector...)}
	}
	// During a rotation the bundle contains the old one too.
	newest := slices.MaxFunc(authorities, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
	if f, bad := e.expiry("The caBundle of "+configuration, newest.NotBefore, newest.NotAfter); bad {
		return nil, []Finding{f.fix(remedy, injector...)}
	}
	return []time.Time{newest.NotAfter}, nil
}

func (e *exam) managed(ctx context.Context, key client.ObjectKey) []Finding {
	describe := []string{"kubectl", "describe", "certificates.cert-manager.io", key.Name, "-n", key.Namespace}
	certificate, err := get[managedCertificate](ctx, e.c, installation.CertificateKind, key)
	switch {
	case meta.IsNoMatchError(err):
		return []Finding{problem("cert-manager isn't installed, so nothing issues or renews the server's certificate.").reinstall("Install cert-manager, and then install rollout-gate again:")}
	case apierrors.IsNotFound(err):
		return []Finding{problem("There is no Certificate %s.", key).reinstall("Install it again:")}
	case err != nil:
		return []Finding{e.unread("Certificate "+key.String(), err)}
	}
	switch ready := meta.FindStatusCondition(certificate.Status.Conditions, "Ready"); {
	case ready == nil:
		return []Finding{problem("cert-manager hasn't processed Certificate %s.", key).fix("Check that cert-manager runs, and read the Certificate's Events:", describe...)}
	case ready.Status != metav1.ConditionTrue:
		return []Finding{problem("Certificate %s isn't Ready: %s", key, sentence(ready.Message)).fix("Its Events say what cert-manager lacks:", describe...)}
	}
	if f, bad := e.expiry("Certificate "+key.String(), certificate.Status.NotBefore.Time, certificate.Status.NotAfter.Time); bad && !certificate.Status.NotAfter.IsZero() {
		return []Finding{f.fix("cert-manager should have renewed it. Check that it runs, and read the Certificate's Events:", describe...)}
	}
	return nil
}

// expiry warns with a sixth of a certificate's life left: cert-manager renews with a third left.
func (e *exam) expiry(what string, from, until time.Time) (Finding, bool) {
	switch left := until.Sub(e.Now); {
	case left <= 0:
		return problem("%s expired on %s.", what, day(until)), true
	case left < until.Sub(from)/6:
		return warning("%s expires on %s.", what, day(until)), true
	default:
		return Finding{}, false
	}
}

func day(t time.Time) string { return t.UTC().Format(time.DateOnly) }
