package steps

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

func TestOncePerIsRefusedWhereItMeansNothing(t *testing.T) {
	for spec, want := range map[string]string{
		"afterCreate: [{name: a, oncePer: Rollout, approval: {}}]":                                   "[]",
		"afterCreate: [{name: a, oncePer: Rollout, mode: Audit, soak: {duration: 1m}}]":              "[]",
		"afterCreate: [{name: a, oncePer: Rollout, http: {method: POST, url: 'https://a.example'}}]": "[]",
		"beforeDelete: [{name: a, oncePer: Machine, validFor: 1h, approval: {}}]":                    "[]",
		"afterCreate: [{name: a, oncePer: Rollout, http: {url: 'https://a.example'}}]":               "oncePer: Forbidden: this step only looks",
		"afterCreate: [{name: a, oncePer: Rollout, removeTaints: {keys: [a]}}]":                      "every Node needs this step",
		"afterCreate: [{name: a, oncePer: Rollout, validFor: 1h, approval: {}}]":                     "it takes no validFor",
		"beforeDelete: [{name: a, oncePer: Rollout, approval: {}}]":                                  "put the step in afterCreate",
		"beforeUpgrade: [{name: a, oncePer: Rollout, approval: {}}]":                                 "already done once for each upgrade",
	} {
		if got := fmt.Sprint(Validate(specFrom(t, spec), field.NewPath("spec"))); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", spec, got, want)
		}
	}
}
