package lab

import (
	"slices"
	"strings"
	"testing"
)

func TestOnlyMissingPermissionsAreReported(t *testing.T) {
	const user = `User \"system:serviceaccount:rollout-gate-system:rollout-gate\"`
	missing := []string{
		`E1 err="machines.cluster.x-k8s.io \"a\" is forbidden: ` + user + ` cannot patch resource \"machines\" in the namespace \"one\""`,
		`E2 err="secrets is forbidden: ` + user + ` cannot list resource \"secrets\" at the cluster scope"`,
		`E3 err="machinerollouts \"a\" is forbidden: cannot set blockOwnerDeletion if an ownerReference refers to a resource you can't set finalizers on"`,
	}
	others := []string{
		`E4 err="machines.cluster.x-k8s.io \"b\" is forbidden: ` + user + ` cannot patch resource \"machines\" in the namespace \"two\""`,
		`E5 err="events \"a\" is forbidden: unable to create new content in namespace one because it is being terminated"`,
		`I6 "Denied" reason="Forbidden"`,
	}
	if got := forbiddenLines(strings.Join(slices.Concat(missing, others), "\n")); !slices.Equal(got, missing) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}
