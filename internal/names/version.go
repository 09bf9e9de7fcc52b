package names

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Version spells a Kubernetes version as Cluster API's defaulting does, with a leading v. It checks nothing.
func Version(text string) string { return "v" + strings.TrimPrefix(strings.TrimSpace(text), "v") }

// VersionLabel returns the value of a Node's version label for a Kubernetes version, or "" if it can have none.
func VersionLabel(version string) string {
	label := Fit(strings.ReplaceAll(version, "+", "_"), "", validation.LabelValueMaxLength)
	if len(validation.IsValidLabelValue(label)) > 0 {
		return ""
	}
	return label
}
