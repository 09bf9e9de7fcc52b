package steps

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/internal/placeholder"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/endpoint"
)

// fact is one thing that an endpoint or a Job is told, with its names in a query or a body, in a template and in a container's environment.
type fact struct{ name, placeholder, variable, value string }

func (r *run) facts() []fact {
	common := []fact{
		{"phase", ".phase", "PHASE", string(r.step.Phase)},
		{"gate", ".gate.name", "GATE", r.step.Gate.Name},
		{"step", ".step.name", "STEP", r.step.Spec.Name},
		{"namespace", ".cluster.namespace", "NAMESPACE", r.Cluster.Namespace},
		{"cluster", ".cluster.name", "CLUSTER", r.Cluster.Name},
		{"ownerKind", ".owner.kind", "OWNER_KIND", string(r.Owner.Kind)},
		{"owner", ".owner.name", "OWNER", r.Owner.Name},
	}
	if r.step.Phase == BeforeUpgrade {
		return append(common, fact{"fromVersion", ".upgrade.from", "FROM_VERSION", r.Upgrade.From}, fact{"toVersion", ".upgrade.to", "TO_VERSION", r.Upgrade.Version})
	}
	var ip string
	for _, address := range r.node.Status.Addresses {
		if address.Type == corev1.NodeInternalIP && ip == "" {
			ip = address.Address
		}
	}
	return append(common, []fact{
		{"machine", ".machine.name", "MACHINE", r.Machine.Name},
		{"node", ".node.name", "NODE", r.node.Name},
		{"nodeIP", ".node.ip", "NODE_IP", ip},
		{"providerID", ".machine.providerID", "PROVIDER_ID", r.Machine.Spec.ProviderID},
		{"generation", ".generation", "GENERATION", r.Machine.Labels[v1alpha1.GenerationLabel]},
		{"version", ".machine.version", "VERSION", r.Machine.Spec.Version},
	}...)
}

// sampleFacts are those of a phase, with endpoint.Wildcard for each value.
func sampleFacts(phase Phase) []fact {
	blank := Target{Cluster: &clusterv1.Cluster{}, Machine: &clusterv1.Machine{}, Upgrade: &v1alpha1.UpgradeRequest{}}
	facts := (&run{Target: blank, node: &corev1.Node{}, step: Step{Phase: phase, Gate: &v1alpha1.RolloutGate{}}}).facts()
	for i := range facts {
		facts[i].value = endpoint.Wildcard
	}
	return facts
}

// escaper makes a value safe to put after some of a template's text.
type escaper func(before, value string) (string, error)

// expand fills in a template's placeholders from the facts.
func expand(template string, facts []fact, escape escaper) (string, error) {
	return placeholder.Expand(template, func(use placeholder.Use) (string, error) {
		i := slices.IndexFunc(facts, func(f fact) bool { return f.placeholder == use.Name })
		if i < 0 {
			return "", notAPlaceholder(use.Written, facts)
		}
		// With nothing in its place, a path or a pattern would match something else.
		if facts[i].value == "" {
			return "", fmt.Errorf("%s has no value", use.Written)
		}
		value, err := escape(use.Before, facts[i].value)
		if err != nil {
			return "", fmt.Errorf("%s %w", use.Written, err)
		}
		return value, nil
	})
}

func notAPlaceholder(written string, facts []fact) error {
	if slices.ContainsFunc(facts, func(f fact) bool { return f.placeholder == ".upgrade.to" }) {
		return fmt.Errorf("%s isn't a placeholder in %s; use one such as {{ .upgrade.to }}", written, BeforeUpgrade)
	}
	return fmt.Errorf("%s isn't a placeholder; use one such as {{ .node.name }}", written)
}

// forURL suits a path as well as a query.
func forURL(_, value string) (string, error) {
	return strings.ReplaceAll(url.QueryEscape(value), "+", "%20"), nil
}

// openString matches PromQL that ends inside a single- or double-quoted string, and captures what comes before the string.
var openString = regexp.MustCompile(`^((?:[^"'#` + "`" + `]|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + "`[^`]*`" + `|#[^\n]*\n)*)(?:"(?:[^"\\]|\\.)*|'(?:[^'\\]|\\.)*)$`)

// forPromQL makes a value match only itself, also in the pattern of =~ or !~.
func forPromQL(before, value string) (string, error) {
	match := openString.FindStringSubmatch(before)
	if match == nil {
		return "", errors.New(`must be inside a "quoted string"`)
	}
	if strings.HasSuffix(strings.TrimSpace(match[1]), "~") {
		value = regexp.QuoteMeta(value)
	}
	quoted := strconv.Quote(value)
	// A string may escape only its own kind of quote by name.
	return strings.NewReplacer(`\\`, `\\`, `\"`, `\x22`, `'`, `\x27`).Replace(quoted[1 : len(quoted)-1]), nil
}
