package server

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cluster-api/util/kubeconfig"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

func TestAKubeconfigThatNamesAFileOrAProgramIsRefused(t *testing.T) {
	for _, c := range []struct{ cluster, user, want string }{
		{"certificate-authority-data: YQ==", "token: a, client-certificate-data: YQ==, client-key-data: YQ==", ""},
		{"certificate-authority: ca.crt", "", "names a file in certificate-authority"},
		{"", "tokenFile: token", "names a file in tokenFile"},
		{"", "client-certificate: tls.crt", "names a file in client-certificate"},
		{"", "client-key: tls.key", "names a file in client-key"},
		{"", "exec: {command: login}", "runs a program in exec"},
		{"", "auth-provider: {name: oidc}", "has an auth-provider"},
		{"{", "", "can't be parsed"},
	} {
		text := fmt.Appendf(nil, "apiVersion: v1\nkind: Config\nclusters: [{name: c, cluster: {%s}}]\nusers: [{name: u, user: {%s}}]", c.cluster, c.user)
		stored := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: "prod-kubeconfig"}, Data: map[string][]byte{"value": text}}
		_, err := kubeconfig.FromSecret(t.Context(), inlineKubeconfigs{fake.NewFakeClient(stored)}, client.ObjectKey{Namespace: "fleet", Name: "prod"})
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", text, err, c.want)
		}
	}
}
