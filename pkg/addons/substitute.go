package addons

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drone/envsubst/v2"
	"github.com/drone/envsubst/v2/parse"
	"k8s.io/apimachinery/pkg/util/sets"
)

// These bound the work that one manifest can make for the server.
const (
	maxExpression  = 256
	maxExpressions = 2000
	maxRendered    = 2 << 20
)

// substitute fills in each ${…} as clusterctl does, and turns $${ into ${. Only those go through
// envsubst, which would also halve every $$ of a script or a container's arguments.
func substitute(text string, values map[string]string) (string, error) {
	var out strings.Builder
	missing := sets.New[string]()
	for rest, count := text, 0; ; count++ {
		start := strings.Index(rest, "${")
		switch {
		case start < 0 && len(missing) > 0:
			return "", fmt.Errorf("no value for %s", strings.Join(sets.List(missing), ", "))
		case start < 0:
			return out.String() + rest, nil
		case count == maxExpressions:
			return "", fmt.Errorf("it uses variables more than %d times", maxExpressions)
		case start > 0 && rest[start-1] == '$':
			out.WriteString(rest[:start] + "{")
			rest = rest[start+2:]
			continue
		}
		expression := expressionAt(rest[start:])
		value, err := evaluate(expression, values, missing)
		if err != nil {
			line := 1 + strings.Count(text[:len(text)-len(rest)+start], "\n")
			return "", fmt.Errorf("line %d: %.40q: %w; write $${ for a literal ${", line, expression, err)
		}
		out.WriteString(rest[:start] + value)
		if rest = rest[start+len(expression):]; out.Len() > maxRendered {
			return "", fmt.Errorf("it is larger than %d MiB with its variables filled in", maxRendered>>20)
		}
	}
}

// expressionAt returns the ${…} that text begins with, or else the rest of its line.
func expressionAt(text string) string {
	depth := 0
	for i := range len(text) {
		switch {
		case text[i] == '\n':
			return text[:i]
		case strings.HasPrefix(text[i:], "${"):
			depth++
		case text[i] == '}':
			if depth--; depth == 0 {
				return text[:i+1]
			}
		}
	}
	return text
}

func evaluate(expression string, values map[string]string, missing sets.Set[string]) (value string, err error) {
	if len(expression) > maxExpression {
		return "", fmt.Errorf("is longer than %d characters", maxExpression)
	}
	// clusterctl also takes ${ NAME }.
	if name := strings.TrimSpace(strings.TrimSuffix(expression[2:], "}")); strings.HasSuffix(expression, "}") && variableName.MatchString(name) {
		expression = "${" + name + "}"
	}
	defer func() {
		// envsubst slices out of range for the likes of ${NAME:2:-1}.
		if recover() != nil {
			err = parse.ErrBadSubstitution
		}
	}()
	tree, err := parse.Parse(expression)
	if err != nil {
		return "", err
	}
	if err := inspect(tree.Root, values, missing); err != nil {
		return "", err
	}
	return envsubst.Eval(expression, func(name string) string { return values[name] })
}

// inspect notes the variables that have neither a value nor a default.
func inspect(node parse.Node, values map[string]string, missing sets.Set[string]) error {
	use, ok := node.(*parse.FuncNode)
	if !ok {
		return parse.ErrBadSubstitution
	}
	value, known := values[use.Param]
	hasDefault := slices.Contains([]string{"=", ":=", ":-"}, use.Name)
	switch {
	case use.Name == ":?" || use.Name == ":+":
		return fmt.Errorf("%s isn't supported", use.Name) // envsubst would take either for a default.
	case !known && !hasDefault:
		missing.Insert(use.Param)
	case value != "":
		missing = sets.New[string]() // The default isn't used, so nothing that it names is needed.
	}
	for _, argument := range use.Args {
		if _, nested := argument.(*parse.FuncNode); !nested {
			continue
		}
		if !hasDefault {
			return errors.New("only a default may contain another variable") // Replacements within replacements multiply.
		}
		if err := inspect(argument, values, missing); err != nil {
			return err
		}
	}
	return nil
}
