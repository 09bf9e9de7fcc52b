package validation

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/placement"
	"github.com/rollout-gate/rollout-gate/pkg/policy"
)

// Faults are what keeps a gate's placement from working, each for the first owner that has it, or empty.
type Faults struct {
	// Name is a group that the provider would refuse.
	Name string
	// Field is why no group can be written.
	Field string
	// Overruled names the gate that decides in this one's place.
	Overruled string
}

// Schemas gives the schema of a kind of InfraMachine, or the zero one if that isn't known.
type Schemas func(schema.GroupKind) placement.Schema

func noSchemas(schema.GroupKind) placement.Schema { return placement.Schema{} }

// ReadSchemas reads each schema once, when it is asked for. The client must be uncached.
func ReadSchemas(ctx context.Context, c client.Client) Schemas {
	read := map[schema.GroupKind]placement.Schema{}
	return func(kind schema.GroupKind) placement.Schema {
		if _, ok := read[kind]; !ok {
			read[kind], _ = inventory.ReadSchema(ctx, c, kind) // Each InfraMachine is checked again as it is created.
		}
		return read[kind]
	}
}

// Placement checks a gate's placement against the owners that it selects. The gate needn't be stored yet.
func Placement(gate *v1alpha1.RolloutGate, fleet inventory.Fleet, schemas Schemas) Faults {
	var faults Faults
	if gate.Spec.Placement == (v1alpha1.Placement{}) {
		return faults
	}
	for _, c := range fleet.Clusters {
		others := slices.DeleteFunc(slices.Clone(c.Gates), func(g v1alpha1.RolloutGate) bool { return g.Name == gate.Name })
		for _, o := range c.Owners {
			owner := o.Read(time.Now())
			if !policy.Selects(gate, owner) {
				continue
			}
			rule := placement.For(owner, policy.For(owner, append(others, *gate)))
			if why := rule.Overrules(gate); why != "" {
				faults.Overruled = cmp.Or(faults.Overruled, why)
				continue
			}
			if !rule.Applying() || !rule.Follows(gate) {
				continue
			}
			say := func(err error) string {
				if err == nil {
					return ""
				}
				return fmt.Sprintf("can't place %s %s: %v", owner.Kind, owner.Name, err)
			}
			s := schemas(owner.InfraKind)
			faults.Field = cmp.Or(faults.Field, say(rule.CheckField(s)))
			faults.Name = cmp.Or(faults.Name, say(rule.CheckNames(o.Recorded().Spec.LastGeneration+1, s)))
		}
	}
	return faults
}

// Ready returns the Ready condition of a gate that has these faults, and would otherwise have the given one.
func (f Faults) Ready(otherwise metav1.Condition) metav1.Condition {
	switch impossible := cmp.Or(f.Field, f.Name); {
	case otherwise.Status != metav1.ConditionTrue:
		return otherwise
	case impossible != "":
		return metav1.Condition{Status: metav1.ConditionFalse, Reason: v1alpha1.PlacementImpossibleReason, Message: impossible}
	case f.Overruled != "":
		return metav1.Condition{Status: metav1.ConditionFalse, Reason: v1alpha1.PlacementOverruledReason, Message: f.Overruled}
	default:
		return otherwise
	}
}
