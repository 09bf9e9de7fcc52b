package placement

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rollout-gate/rollout-gate/internal/placeholder"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// expand returns what a template gives for a generation, however long that is.
func expand(template string, owner model.Owner, generation int64) (string, error) {
	numbered := false
	name, err := placeholder.Expand(template, func(use placeholder.Use) (string, error) {
		switch use.Name {
		case ".cluster.namespace":
			return owner.Cluster.Namespace, nil
		case ".cluster.name":
			return owner.Cluster.Name, nil
		case ".owner.name":
			return owner.Name, nil
		case ".generation":
			numbered = true
			return strconv.FormatInt(generation, 10), nil
		}
		if !strings.HasSuffix(use.Written, "}}") {
			use.Written = "{{" // What follows it may be a name that is right.
		}
		return "", fmt.Errorf("%q isn't one of {{ .cluster.namespace }}, {{ .cluster.name }}, {{ .owner.name }} and {{ .generation }}", use.Written)
	})
	if err == nil && !numbered {
		return "", errors.New("must use {{ .generation }}, or all generations would share one group; for that, list it in groups")
	}
	return name, err
}

// checkTemplate tries the shortest values. All values begin and end as a label does, so if these are valid then any are.
func checkTemplate(template string) error {
	name, err := expand(template, model.Owner{Cluster: model.Cluster{Namespace: "n", Name: "c"}, Name: "o"}, 1)
	if err != nil {
		return err
	}
	if errs := validation.IsValidLabelValue(name); len(errs) > 0 {
		return fmt.Errorf("gives names such as %q, which is not a valid label value: %s", name, errs[0])
	}
	return nil
}
