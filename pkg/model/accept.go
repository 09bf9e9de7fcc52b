package model

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// Acceptance is an owner's annotation that accepts something for the rollout towards one generation.
type Acceptance struct {
	// Key is the annotation's key.
	Key string
	// Name is a difference, or what MachineStep returns. It is empty if the annotation can't be read.
	Name       string
	Generation int64
	Reason     string
}

const machinePrefix = "machine/"

var acceptance = regexp.MustCompile(`(?s)^\s*(\S{1,600})\s+in\s+generation\s+([1-9][0-9]{0,8})\s*:\s*(\S.*?)\s*$`)

// MachineStep is the name under which one Machine is accepted despite one step.
func MachineStep(machine, step string) string { return machinePrefix + machine + "/" + step }

// Machine names the Machine that is accepted. It is empty if a difference is.
func (a Acceptance) Machine() string {
	rest, ok := strings.CutPrefix(a.Name, machinePrefix)
	if !ok {
		return ""
	}
	machine, _, _ := strings.Cut(rest, "/")
	return machine
}

// Value is the annotation's value.
func (a Acceptance) Value() string {
	return fmt.Sprintf("%s in generation %d: %s", a.Name, a.Generation, a.Reason)
}

// AcceptancesOf reads the acceptances on an owner, sorted by key.
func AcceptancesOf(owner metav1.Object) []Acceptance {
	annotations := owner.GetAnnotations()
	var found []Acceptance
	for key := range maps.Keys(annotations) {
		if !strings.HasPrefix(key, v1alpha1.AcceptedAnnotationPrefix) {
			continue
		}
		a := Acceptance{Key: key}
		if parts := acceptance.FindStringSubmatch(annotations[key]); parts != nil {
			a.Name, a.Reason = parts[1], parts[3]
			a.Generation, _ = strconv.ParseInt(parts[2], 10, 64) // The pattern allows only what fits.
		}
		found = append(found, a)
	}
	slices.SortFunc(found, func(a, b Acceptance) int { return strings.Compare(a.Key, b.Key) })
	return found
}
