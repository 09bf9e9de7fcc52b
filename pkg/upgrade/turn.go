package upgrade

import (
	"fmt"

	"k8s.io/utils/ptr"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/wave"
)

// orders reports whether a gate is that of the FleetGate in whose waves the Cluster is.
func (p Plan) orders(gate *v1alpha1.RolloutGate) bool {
	order := p.ControlPlane.Cluster.Order
	return order.Wave != "" && gate.Name == order.GateName()
}

// WaitsForWave says what a version waits for in the waves, or nothing if a write would get a place or may ask for one.
func (p Plan) WaitsForWave(to string) string {
	order, turn := p.ControlPlane.Cluster.Order, p.turn(to)
	if !order.Enforced || turn == nil || turn.State != v1alpha1.UpgradeTurnWaiting {
		return ""
	}
	return fmt.Sprintf("its turn in wave %s of FleetGate %s: %s", order.Wave, order.FleetGate, turn.Message)
}

// lacksPlace reports whether a write must ask for a place in its wave first. It trusts a place for half the time that this is kept.
func (p Plan) lacksPlace(to string) bool {
	if !p.ControlPlane.Cluster.Order.Enforced {
		return false
	}
	turn := p.turn(to)
	return turn == nil || turn.State != v1alpha1.UpgradeTurnGoing || !p.askedLately(turn)
}

// turn returns the waves' answer to a version, or nil if they have given none for the name that is written with it.
func (p Plan) turn(to string) *v1alpha1.UpgradeTurn {
	if request := p.Waiting(to); request != nil && !p.renames(request) {
		return request.Turn
	}
	return nil
}

// renames reports whether the write has another name than the request. Under a topology, one write has the version, the image and
// the name. While that write is denied, the Cluster keeps a name that the earlier waves may have passed with another image.
func (p Plan) renames(request *v1alpha1.UpgradeRequest) bool {
	cluster := p.ControlPlane.Cluster
	return cluster.Order.Wave != "" && p.WrittenChange != nil && *p.WrittenChange != ptr.Deref(request.Change, cluster.Change)
}

// rename gives a request the name of the write, and forgets the waves' answer to the former name.
func (p Plan) rename(request *v1alpha1.UpgradeRequest) {
	request.Change, request.Turn = p.WrittenChange, nil
	if *p.WrittenChange == p.ControlPlane.Cluster.Change {
		request.Change = nil
	}
}

func (p Plan) askedLately(turn *v1alpha1.UpgradeTurn) bool {
	return turn.AskedAt != nil && p.now.Sub(turn.AskedAt.Time) < wave.PlaceKept/2
}

// askForPlace notes in a request that a write waits for nothing but a place.
func (p Plan) askForPlace(request *v1alpha1.UpgradeRequest) {
	if turn := request.Turn; turn == nil || turn.State != v1alpha1.UpgradeTurnAsked || !p.askedLately(turn) {
		request.Turn = &v1alpha1.UpgradeTurn{State: v1alpha1.UpgradeTurnAsked, AskedAt: p.stamp()}
	}
}
