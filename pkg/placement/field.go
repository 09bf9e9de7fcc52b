package placement

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// Field is where a kind of InfraMachine names its group.
type Field struct {
	path path
	// rival is another way to choose a group, which excludes path.
	rival path
	// checkName and needs may be nil. They are what the provider asks of a name, and of the other fields.
	checkName func(group string) error
	needs     func(*unstructured.Unstructured) error
}

// Field returns the field of a kind, if it is known. A gate can't redirect a built-in kind to another field.
func (r Rule) Field(kind schema.GroupKind) (Field, bool) {
	if f, ok := builtIn[kind.Kind]; ok && kind.Group == infrastructureGroup {
		return f, true
	}
	p, err := parsePath(r.spec.Field)
	return Field{path: p}, err == nil
}

// Read returns whether an InfraMachine's own fields choose a group, and which if they do so by name.
func (f Field) Read(infra *unstructured.Unstructured) (chosen bool, group string) {
	if f.path.setIn(infra) {
		group, _, _ = unstructured.NestedString(infra.Object, f.path...)
		return true, group
	}
	return f.rival.setIn(infra), ""
}

// Write puts a generation's group into a new InfraMachine's own field, unless that is set. Where the API
// server or the provider would refuse the result, it changes nothing: that would stop the owner's repairs.
func (r Rule) Write(infra *unstructured.Unstructured, group string, s Schema) model.Placement {
	missed := func(err error) model.Placement {
		return model.Placement{Outcome: v1alpha1.PlacementMissed, Error: err.Error()}
	}
	kind := infra.GroupVersionKind().GroupKind()
	f, err := r.writable(kind, s)
	if err != nil {
		return missed(err)
	}
	if chosen, name := f.Read(infra); chosen {
		return model.Placement{Outcome: outcomeOfChoice(name, group)}
	}
	if err := f.accepts(kind, group, s); err != nil {
		return missed(fmt.Errorf("%w; a generation keeps its group, so only a new one gets another", err))
	}
	if f.needs != nil {
		if err := f.needs(infra); err != nil {
			return missed(err)
		}
	}

	placed := infra.DeepCopy()
	if err = unstructured.SetNestedField(placed.Object, group, f.path...); err == nil {
		err = s.newFault(infra, placed)
	}
	if err != nil {
		return missed(fmt.Errorf("%s can't take %s: %w", kind.Kind, f.path, err))
	}
	infra.Object = placed.Object
	return model.Placement{Outcome: v1alpha1.PlacementApplied}
}

func outcomeOfChoice(chosen, group string) v1alpha1.PlacementOutcome {
	if chosen == group {
		return v1alpha1.PlacementApplied
	}
	return v1alpha1.PlacementKept
}

// CheckField says why no group can be written into the owner's InfraMachines, if the rule asks for that.
func (r Rule) CheckField(s Schema) error {
	if !r.Applying() {
		return nil
	}
	_, err := r.writable(r.owner.InfraKind, s)
	return err
}

// CheckNames says why the owner's provider would refuse a group that the rule would write for this generation.
func (r Rule) CheckNames(generation int64, s Schema) error {
	if !r.Applying() || r.CheckField(s) != nil {
		return nil //nolint:nilerr // With no field, no name is written.
	}
	groups := r.spec.Groups
	if !r.Pooled() {
		groups = []string{r.name(generation)}
	}
	f, _ := r.Field(r.owner.InfraKind)
	for _, group := range groups {
		if err := f.accepts(r.owner.InfraKind, group, s); err != nil {
			return err
		}
	}
	return nil
}

func (r Rule) writable(kind schema.GroupKind, s Schema) (Field, error) {
	f, known := r.Field(kind)
	switch {
	case kind.Group != infrastructureGroup:
		return f, fmt.Errorf("%s isn't in the API group %s, where mode Apply works", kind, infrastructureGroup)
	case !known:
		return f, fmt.Errorf("%s has no built-in placement field: name one in field, or use mode Hint", kind.Kind)
	}
	if _, ok := s.stringAt(f.path); !ok {
		return f, fmt.Errorf("%s has no string field %s", kind.Kind, f.path)
	}
	return f, nil
}

func (f Field) accepts(kind schema.GroupKind, group string, s Schema) error {
	leaf, _ := s.stringAt(f.path)
	err := leaf.checkValue(f.path, group)
	if err == nil && f.checkName != nil {
		err = f.checkName(group)
	}
	if err != nil {
		return fmt.Errorf("%s would refuse the group %q: %w", kind.Kind, group, err)
	}
	return nil
}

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
