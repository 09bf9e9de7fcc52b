package model

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// Approval is an owner's annotation that approves a step for one rollout.
type Approval struct {
	// Key is the annotation's key.
	Key string
	// Step is empty if the annotation can't be read.
	Step string
	// Rollout is the rollout's number.
	Rollout int64
	Reason  string
}

var approval = regexp.MustCompile(`(?s)^\s*(\S{1,317})\s+in\s+rollout\s+([1-9][0-9]{0,17})\s*(?::\s*(.*?))?\s*$`)

// Value is the annotation's value.
func (a Approval) Value() string {
	value := fmt.Sprintf("%s in rollout %d", a.Step, a.Rollout)
	if a.Reason != "" {
		value += ": " + a.Reason
	}
	return value
}

// ApprovalsOf reads the approvals on an owner, sorted by key.
func ApprovalsOf(owner metav1.Object) []Approval {
	var found []Approval
	for key, value := range owner.GetAnnotations() {
		if !strings.HasPrefix(key, v1alpha1.RolloutApprovedAnnotationPrefix) {
			continue
		}
		a := Approval{Key: key}
		if parts := approval.FindStringSubmatch(value); parts != nil {
			a.Step, a.Reason = parts[1], parts[3]
			a.Rollout, _ = strconv.ParseInt(parts[2], 10, 64) // The pattern allows only what fits.
		}
		found = append(found, a)
	}
	slices.SortFunc(found, func(a, b Approval) int { return strings.Compare(a.Key, b.Key) })
	return found
}
