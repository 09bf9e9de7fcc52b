// Package names makes the names that rollout-gate gives to things.
package names

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// ShortKind names a kind of owner as kubectl would take it. In a name, it keeps apart owners that differ only in kind.
func ShortKind(kind v1alpha1.OwnerKind) string {
	return cmp.Or(shortKinds[kind], strings.ToLower(string(kind)))
}

// IsShortKind reports whether a word is the short name of a kind of owner.
func IsShortKind(word string) bool {
	return slices.Contains(slices.Collect(maps.Values(shortKinds)), word)
}

var shortKinds = map[v1alpha1.OwnerKind]string{v1alpha1.KindKubeadmControlPlane: "kcp", v1alpha1.KindMachineDeployment: "md", v1alpha1.KindMachineSet: "ms"}

// MachineRollout returns the name of an owner's MachineRollout.
func MachineRollout(owner v1alpha1.OwnerReference) string {
	return Fit(owner.Name, "-"+ShortKind(owner.Kind), validation.DNS1123SubdomainMaxLength)
}

// PlacementGroup returns the default group of a generation, which fits a label.
func PlacementGroup(namespace, owner string, generation int64) string {
	return Fit(namespace+"-"+owner, fmt.Sprintf("-%d", generation), validation.LabelValueMaxLength)
}

// Namesake stands for an owner's name in its default groups, where another owner has that name too.
// It has two dashes, since a Cluster with two owners called prod may well have a third called prod-md.
func Namesake(owner v1alpha1.OwnerReference) string {
	return owner.Name + "--" + ShortKind(owner.Kind)
}

// Fit joins base and suffix. Where that is longer than limit, the end of base gives way to its hash.
func Fit(base, suffix string, limit int) string {
	if len(base)+len(suffix) <= limit {
		return base + suffix
	}
	sum := sha256.Sum256([]byte(base))
	suffix = "-" + hex.EncodeToString(sum[:4]) + suffix
	return strings.TrimRight(base[:limit-len(suffix)], "-._") + suffix
}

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
