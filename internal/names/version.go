package names

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// VersionLabel returns the value of a Node's version label for a Kubernetes version, or "" if it can have none.
func VersionLabel(version string) string {
	label := Fit(strings.ReplaceAll(version, "+", "_"), "", validation.LabelValueMaxLength)
	if len(validation.IsValidLabelValue(label)) > 0 {
		return ""
	}
	return label
}
