package upgrade

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/rollout-gate/rollout-gate/internal/names"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// maxVersion is the length that Cluster API allows.
const maxVersion = 256

// ParseVersion returns a version as Cluster API stores it, with a leading v.
func ParseVersion(text string) (string, error) {
	normal := names.Version(text)
	if parsed, err := version.ParseSemantic(normal); err != nil || "v"+parsed.String() != normal || len(normal) > maxVersion {
		return "", fmt.Errorf("%.60q isn't a Kubernetes version, such as v1.34.0", text)
	}
	return normal, nil
}

// OverrideValue returns the value of the annotation override-version.
func OverrideValue(to, reason string) string { return to + ": " + reason }

// Overridden reports whether a person has exempted a version. The webhook's matchConditions say the same.
func (s Subject) Overridden(to string) bool {
	reason, named := strings.CutPrefix(s.Override, OverrideValue(to, ""))
	return named && reason != ""
}

// Prepared returns the version that prepare-version asks for, or why that is impossible. An annotation whose
// version isn't ahead of the Cluster's is left from an earlier upgrade, and asks for nothing.
func (s Subject) Prepared() (string, error) {
	if s.Prepare == "" {
		return "", nil
	}
	to, err := ParseVersion(s.Prepare)
	if err != nil || !Ahead(to, s.Version) {
		return "", err
	}
	if err := s.possible(to); err != nil {
		return "", err
	}
	return to, nil
}

// possible refuses a version that Cluster API is sure to refuse. Its webhook runs at the same time as ours,
// so without this check a typo would make a request, and start a step such as a backup.
// Whether a topology may skip a minor version depends on its ClusterClass, and is left to Cluster API.
func (s Subject) possible(text string) error {
	if _, err := ParseVersion(text); err != nil {
		return err
	}
	from, to := numbers(s.Version), numbers(text)
	switch {
	case from == nil:
	case s.Topology && !s.Unsafe && to.LessThan(from):
		return fmt.Errorf("a topology can't go back from %s to %s", s.Version, text)
	case !s.Topology && to.AtLeast(version.MajorMinor(from.Major(), from.Minor()+2)):
		return fmt.Errorf("a control plane can't skip a minor version, as from %s to %s", s.Version, text)
	}
	return nil
}

// returnsTo reports whether a living control-plane Machine runs a version. Workers don't count: when
// only they still run it, the control plane has finished its upgrade, and going back is a downgrade.
func (s Subject) returnsTo(to string) bool {
	return slices.ContainsFunc(s.ControlPlane.Machines, func(m model.Machine) bool { return m.Version == to && !m.Deleting })
}

// Outruns reports whether a pool's change of version takes it further ahead of its control plane. Such a change
// is decided as the control plane's would be, and makes the same request. Flux sends a MachineDeployment first
// and stops at a denial, so a pool that waited for the control plane's own write would wait for ever.
func (s Subject) Outruns(from, to string) bool { return Ahead(to, s.Version) && !Ahead(from, to) }

// Ahead reports whether a is later than b.
func Ahead(a, b string) bool {
	order := model.CompareVersions(a, b)
	if order == model.UnorderedBuilds {
		// Cluster API takes each for later than the other, so a prepare-version that was left behind would ask again.
		return len(a) > len(b) || len(a) == len(b) && a > b
	}
	return order > 0
}

// numbers is a version's major, minor and patch, or nil if the text isn't a version.
// Cluster API's helpers compare versions, but can't tell how many minor versions apart they are.
func numbers(text string) *version.Version {
	parsed, _ := version.ParseGeneric(text)
	return parsed
}
