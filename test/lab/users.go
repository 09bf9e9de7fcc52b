package lab

import (
	"context"
	"fmt"
	"path/filepath"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/test/lab/controlplane"
)

const tokenSeconds int64 = 365 * 24 * 60 * 60

// KubeconfigFor writes a kubeconfig with the token of an existing ServiceAccount, and returns its path.
func (l *Lab) KubeconfigFor(ctx context.Context, namespace, serviceAccount string) (string, error) {
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: serviceAccount}}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(tokenSeconds)}}
	if err := l.Client.SubResource("token").Create(ctx, account, request); err != nil {
		return "", fmt.Errorf("getting a token for %s/%s: %w", namespace, serviceAccount, err)
	}
	path := filepath.Join(l.Dir, "users", namespace+"."+serviceAccount+".kubeconfig")
	return path, controlplane.WriteKubeconfig(path, l.Config, request.Status.Token)
}

// NewUser makes a ServiceAccount that has no permission, and returns the path of its kubeconfig.
func (l *Lab) NewUser(ctx context.Context, namespace, name string) (string, error) {
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	if err := l.Client.Create(ctx, account); client.IgnoreAlreadyExists(err) != nil {
		return "", err
	}
	return l.KubeconfigFor(ctx, namespace, name)
}

// NewUserWithRole is NewUser with a ClusterRole, in the user's namespace or in all of them.
func (l *Lab) NewUserWithRole(ctx context.Context, namespace, name, role string, everywhere bool) (string, error) {
	meta := metav1.ObjectMeta{Namespace: namespace, Name: namespace + "." + name}
	ref := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role}
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: name}}
	var binding client.Object = &rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: ref, Subjects: subjects}
	if everywhere {
		binding = &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: meta.Name}, RoleRef: ref, Subjects: subjects}
	}
	if err := l.Client.Create(ctx, binding); err != nil {
		return "", fmt.Errorf("binding %s to %s: %w", name, role, err)
	}
	return l.NewUser(ctx, namespace, name)
}
