package placement

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const maxDepth = 8

var fieldName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,62}$`)

// path leads from the top of an InfraMachine to a field under its spec.
type path []string

func parsePath(text string) (path, error) {
	p := path(strings.Split(strings.TrimPrefix(text, "."), "."))
	if slices.Contains([]string{"metadata", "status", "kind", "apiVersion"}, p[0]) {
		return nil, errors.New("must be under spec")
	}
	if p[0] != "spec" {
		p = slices.Insert(p, 0, "spec")
	}
	switch {
	case len(p) == 1 || slices.ContainsFunc(p, func(name string) bool { return !fieldName.MatchString(name) }):
		return nil, errors.New("must be field names joined by dots, such as spec.placement.name; it can't reach into a list")
	case len(p)-1 > maxDepth:
		return nil, fmt.Errorf("must be at most %d fields below spec", maxDepth)
	case p[1] == "providerID" || p[1] == "failureDomain":
		return nil, fmt.Errorf("spec.%s belongs to Cluster API's contract with the provider", p[1])
	default:
		return p, nil
	}
}

func (p path) String() string { return strings.Join(p, ".") }

// setIn reports whether the field has a value. An empty string or list is none.
func (p path) setIn(infra *unstructured.Unstructured) bool {
	if p == nil {
		return false
	}
	value, _, _ := unstructured.NestedFieldNoCopy(infra.Object, p...)
	list, isList := value.([]any)
	return value != nil && value != "" && (!isList || len(list) > 0)
}
