package cleanup

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
)

// Rules returns the permissions that this package needs. It creates and deletes nothing.
func Rules() []rbacv1.PolicyRule {
	rule := func(group, resource string, verbs ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}
	}
	rules := []rbacv1.PolicyRule{
		rule(admissionv1.GroupName, "validatingwebhookconfigurations", "list"),
		rule(corev1.GroupName, "secrets", "get"), // The workload clusters' kubeconfigs.
	}
	for _, kind := range stampedKinds() {
		plural, _ := meta.UnsafeGuessKindToResource(kind)
		verbs := []string{"get", "list"}
		if len(stampsOf(kind, inObject, onNode)) > 0 {
			verbs = append(verbs, "patch")
		}
		rules = append(rules, rule(kind.Group, plural.Resource, verbs...))
		if len(stampsOf(kind, inStatus)) > 0 {
			rules = append(rules, rule(kind.Group, plural.Resource+"/status", "patch"))
		}
	}
	return rules
}
