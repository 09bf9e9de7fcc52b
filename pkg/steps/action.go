package steps

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// begun reports whether the start of an action is written down, and has it written if not.
// Nothing may leave the server before then, or a restart would do it again under another name.
func (r *run) begun() bool {
	if r.record.Started.IsZero() {
		r.record.Started = r.now
	}
	return !r.record.Started.Equal(r.now)
}

// starting is the result of an action that hasn't begun.
func starting() result { return unknown("starting").after(time.Second) }

// attemptID names one attempt at an action for one Machine. It has no UID in it, since a move changes those.
func (r *run) attemptID() string {
	sum := sha256.Sum256(fmt.Appendln(nil, r.Machine.Namespace, r.Machine.Name, r.step.key(), r.record.Attempt, r.record.Started.UnixNano()))
	return hex.EncodeToString(sum[:16])
}

// subject tells an endpoint or a Job what it is asked about.
type subject struct {
	Phase      Phase  `json:"phase"`
	Gate       string `json:"gate"`
	Step       string `json:"step"`
	Namespace  string `json:"namespace"`
	Cluster    string `json:"cluster"`
	OwnerKind  string `json:"ownerKind"`
	Owner      string `json:"owner"`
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

// fact is one of a subject's values, with its names in a query or template and in a container's environment.
type fact struct{ name, variable, value string }

func (s subject) facts() []fact {
	return []fact{
		{"phase", "PHASE", string(s.Phase)},
		{"gate", "GATE", s.Gate},
		{"step", "STEP", s.Step},
		{"namespace", "NAMESPACE", s.Namespace},
		{"cluster", "CLUSTER", s.Cluster},
		{"ownerKind", "OWNER_KIND", s.OwnerKind},
		{"owner", "OWNER", s.Owner},
		{"machine", "MACHINE", s.Machine},
		{"node", "NODE", s.Node},
		{"nodeIP", "NODE_IP", s.NodeIP},
		{"providerID", "PROVIDER_ID", s.ProviderID},
		{"generation", "GENERATION", s.Generation},
		{"version", "VERSION", s.Version},
	}
}
