package steps

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// subject tells an endpoint or a Job what it is asked about.
type subject struct {
	Phase     Phase  `json:"phase"`
	Gate      string `json:"gate"`
	Step      string `json:"step"`
	Namespace string `json:"namespace"`
	Cluster   string `json:"cluster"`
	OwnerKind string `json:"ownerKind"`
	Owner     string `json:"owner"`
	// One of these is set.
	*machineSubject
	*upgradeSubject
}

type upgradeSubject struct {
	FromVersion string `json:"fromVersion"`
	ToVersion   string `json:"toVersion"`
}

type machineSubject struct {
	Machine    string `json:"machine"`
	Node       string `json:"node"`
	NodeIP     string `json:"nodeIP"`
	ProviderID string `json:"providerID"`
	Generation string `json:"generation"`
	Version    string `json:"version"`
}

func (r *run) subject() subject {
	s := subject{
		Phase: r.step.Phase, Gate: r.step.Gate.Name, Step: r.step.Spec.Name,
		Namespace: r.Cluster.Namespace, Cluster: r.Cluster.Name,
		OwnerKind: string(r.Owner.Kind), Owner: r.Owner.Name,
	}
	if r.Upgrade != nil {
		s.upgradeSubject = &upgradeSubject{FromVersion: r.Upgrade.From, ToVersion: r.Upgrade.Version}
		return s
	}
	s.machineSubject = &machineSubject{
		Machine: r.Machine.Name, Node: r.node.Name, ProviderID: r.Machine.Spec.ProviderID,
		Generation: r.Machine.Labels[v1alpha1.GenerationLabel], Version: r.Machine.Spec.Version,
	}
	for _, address := range r.node.Status.Addresses {
		if address.Type == corev1.NodeInternalIP && s.NodeIP == "" {
			s.NodeIP = address.Address
		}
	}
	return s
}

// fact is one of a subject's values, with its names in a query, in a template and in a container's environment.
type fact struct{ name, placeholder, variable, value string }

func (s subject) facts() []fact {
	common := []fact{
		{"phase", ".phase", "PHASE", string(s.Phase)},
		{"gate", ".gate.name", "GATE", s.Gate},
		{"step", ".step.name", "STEP", s.Step},
		{"namespace", ".cluster.namespace", "NAMESPACE", s.Namespace},
		{"cluster", ".cluster.name", "CLUSTER", s.Cluster},
		{"ownerKind", ".owner.kind", "OWNER_KIND", s.OwnerKind},
		{"owner", ".owner.name", "OWNER", s.Owner},
	}
	if s.upgradeSubject != nil {
		return append(common, fact{"fromVersion", ".upgrade.from", "FROM_VERSION", s.FromVersion}, fact{"toVersion", ".upgrade.to", "TO_VERSION", s.ToVersion})
	}
	return append(common, []fact{
		{"machine", ".machine.name", "MACHINE", s.Machine},
		{"node", ".node.name", "NODE", s.Node},
		{"nodeIP", ".node.ip", "NODE_IP", s.NodeIP},
		{"providerID", ".machine.providerID", "PROVIDER_ID", s.ProviderID},
		{"generation", ".generation", "GENERATION", s.Generation},
		{"version", ".machine.version", "VERSION", s.Version},
	}...)
}
