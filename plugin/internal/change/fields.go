package change

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Field is a field that differs between two objects.
type Field struct {
	In   Place  `json:"in"`
	Path string `json:"path"`
	// From and To are empty where the field is unset, and if it is Hidden.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// Hidden is true if a value may be secret.
	Hidden bool `json:"hidden,omitempty"`

	// Keys are the path as far as its first list, and Added is true if the first object doesn't have the field.
	Keys  []string `json:"-"`
	Added bool     `json:"-"`
}

// Place is the object that a Field is in. A path in a template begins below its spec.template.
type Place string

// The places of Fields.
const (
	InOwner          Place = "Owner"
	InInfrastructure Place = "InfrastructureTemplate"
	InBootstrap      Place = "BootstrapTemplate"
)

func (f Field) String() string {
	if f.Hidden {
		return f.Path + " (values not shown)"
	}
	return fmt.Sprintf("%s: %s → %s", f.Path, cmp.Or(f.From, "unset"), cmp.Or(f.To, "unset"))
}

// No schema says which of a provider's fields are secret. So a value is shown only if neither its path nor its form suggests that.
var (
	secretName = regexp.MustCompile(`(?i)pass|pwd|secret|token|credential|auth|cert|private|protected|licen[cs]e|` +
		`user.?data|custom.?data|vendor.?data|cloud.?(init|config)|ignition|bootstrap|script|command|guestinfo|` +
		`.metadata$|keys?$|^(env|data|content|values?|args|pin)$`)
	// identifier leaves out free text, encoded files, and URLs with credentials or a query.
	identifier = regexp.MustCompile(`^[\w./:+-]{0,200}(@sha256:[0-9a-f]{64})?$`)
)

// OfSpecs compares the specs of two states of an owner. Nothing is shown of the bootstrap configuration at inlineConfig.
func OfSpecs(from, to client.Object, inlineConfig []string) ([]Field, error) {
	a, err := runtime.DefaultUnstructuredConverter.ToUnstructured(from)
	if err != nil {
		return nil, err
	}
	b, err := runtime.DefaultUnstructuredConverter.ToUnstructured(to)
	if err != nil {
		return nil, err
	}
	// Cluster API's own fields are known: all but the inline configuration are names, versions and times.
	secret := func(keys []string) bool { return slices.Equal(keys, inlineConfig) }
	return comparison{in: InOwner, secret: secret}.at("spec").compare(a["spec"], b["spec"]), nil
}

// ofTemplates compares what two templates have below spec.template.
func ofTemplates(in Place, from, to map[string]any) []Field {
	return comparison{in: in, secret: func(keys []string) bool { return in == InBootstrap || secretName.MatchString(keys[len(keys)-1]) }}.compare(from, to)
}

// comparison is a position in two JSON documents.
type comparison struct {
	in Place
	// secret says whether all that is below some keys must be hidden.
	secret func(keys []string) bool

	path string
	keys []string
	// listAt is how many keys come before the first list, or zero.
	listAt int
	hidden bool
}

func (c comparison) at(key string) comparison {
	c.path, c.keys = strings.TrimPrefix(c.path+"."+key, "."), append(slices.Clone(c.keys), key)
	c.hidden = c.hidden || c.secret(c.keys)
	return c
}

func (c comparison) item(i int) comparison {
	c.path, c.listAt = fmt.Sprintf("%s[%d]", c.path, i), cmp.Or(c.listAt, len(c.keys))
	return c
}

func (c comparison) compare(from, to any) (fields []Field) {
	if reflect.DeepEqual(from, to) {
		return nil
	}
	fromMap, wasMap := from.(map[string]any)
	toMap, isMap := to.(map[string]any)
	fromList, wasList := from.([]any)
	toList, isList := to.([]any)
	switch {
	case (wasMap || from == nil) && (isMap || to == nil) && len(fromMap)+len(toMap) > 0:
		for _, key := range sets.List(sets.KeySet(fromMap).Insert(slices.Collect(maps.Keys(toMap))...)) {
			fields = append(fields, c.at(key).compare(fromMap[key], toMap[key])...)
		}
		return fields
	case (wasList || from == nil) && (isList || to == nil) && len(fromList)+len(toList) > 0 && (!c.hidden || len(fromList) == len(toList)):
		for i := range max(len(fromList), len(toList)) {
			fields = append(fields, c.item(i).compare(itemOf(fromList, i), itemOf(toList, i))...)
		}
		return fields
	}

	field := Field{In: c.in, Path: c.path, Keys: c.keys[:cmp.Or(c.listAt, len(c.keys))], Added: from == nil}
	fromText, fromSafe := show(from)
	toText, toSafe := show(to)
	if field.Hidden = c.hidden || !fromSafe || !toSafe; !field.Hidden {
		field.From, field.To = fromText, toText
	}
	return []Field{field}
}

func itemOf(list []any, i int) any {
	if i < len(list) {
		return list[i]
	}
	return nil
}

func show(value any) (text string, safe bool) {
	switch v := value.(type) {
	case nil:
		return "", true
	case string:
		return cmp.Or(v, strconv.Quote(v)), identifier.MatchString(v)
	case map[string]any:
		return "{}", len(v) == 0
	case []any:
		return "[]", len(v) == 0
	default:
		return fmt.Sprint(v), true
	}
}
