package placement

import (
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
)

// infrastructureGroup is the API group of the InfraMachines that the webhook sees.
const infrastructureGroup = "infrastructure.cluster.x-k8s.io"

// builtIn has the fields of the kinds that need no field in the gate.
var builtIn = map[string]Field{
	"AWSMachine":        {path: path{"spec", "placementGroupName"}},
	"HCloudMachine":     {path: path{"spec", "placementGroupName"}},
	"OpenStackMachine":  {path: path{"spec", "serverGroup", "filter", "name"}, rival: path{"spec", "serverGroup", "id"}},
	"ScalewayMachine":   {path: path{"spec", "placementGroup", "name"}, rival: path{"spec", "placementGroup", "id"}},
	"LinodeMachine":     {path: path{"spec", "placementGroupRef", "name"}, checkName: linodeName},
	"CloudStackMachine": {path: path{"spec", "cloudstackAffinityRef", "name"}, rival: path{"spec", "affinityGroupIDs"}, checkName: objectName, needs: cloudStackAffinity},
}

func objectName(group string) error {
	if len(validation.IsDNS1123Subdomain(group)) > 0 {
		return errors.New("it names a Kubernetes object, so it takes only lower-case letters, digits, '-' and '.'")
	}
	return nil
}

func linodeName(group string) error {
	if len(group) < 3 || len(group) > 32 {
		return errors.New("it must have 3 to 32 characters")
	}
	return objectName(group)
}

// cloudStackAffinity is needed because the provider ignores the reference without it.
func cloudStackAffinity(infra *unstructured.Unstructured) error {
	affinity, _, _ := unstructured.NestedString(infra.Object, "spec", "affinity")
	if affinity == "" || strings.EqualFold(affinity, "no") {
		return errors.New("its machine template needs spec.affinity, such as anti")
	}
	return nil
}
