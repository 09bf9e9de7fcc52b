package e2e

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/util/retry"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

// storedObjects are what an earlier release has stored.
type storedObjects struct {
	gate     *v1alpha1.RolloutGate
	records  []*v1alpha1.MachineRollout
	machines []*clusterv1.Machine
}

// denyDeletions does what the webhook of a server that is down does to a rollout.
func (s *story) denyDeletions() (allow func()) {
	s.t.Helper()
	name := metav1.ObjectMeta{Name: "server-is-down"}
	binding := &registrationv1.ValidatingAdmissionPolicyBinding{ObjectMeta: name, Spec: registrationv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: name.Name, ValidationActions: []registrationv1.ValidationAction{registrationv1.Deny},
	}}
	policy := &registrationv1.ValidatingAdmissionPolicy{ObjectMeta: name}
	s.must(yaml.UnmarshalStrict([]byte(`
matchConstraints: {resourceRules: [{apiGroups: [cluster.x-k8s.io], apiVersions: ["*"], operations: [DELETE], resources: [machines]}]}
validations: [{expression: "false"}]`), &policy.Spec))
	s.must(errors.Join(s.client.Create(s.t.Context(), policy), s.client.Create(s.t.Context(), binding)))

	machine := s.controlPlane().machines()[0].Name
	waitDenied := func(want bool) {
		s.eventually("the policy has taken effect", func(ctx context.Context) error {
			err := s.cluster.DeleteMachine(ctx, machine, client.DryRunAll)
			return equal("that it denies", err != nil && strings.Contains(err.Error(), name.Name), want)
		})
	}
	waitDenied(true)
	return func() {
		s.must(s.client.Delete(s.t.Context(), binding))
		waitDenied(false)
	}
}

// gateFirstMachine gives the first worker of an image our readiness gate, as the webhook would have.
func (o owner) gateFirstMachine(image string) {
	o.s.t.Helper()
	o.s.eventually("the first new worker has a readiness gate", func(ctx context.Context) error {
		machines, err := o.Machines(ctx)
		if machines = machines.OfImage(image); len(machines) == 0 {
			return errors.Join(err, errors.New("there is none yet"))
		}
		m := &machines[0].Machine
		return fixture.Edit(ctx, o.s.client, m, func() {
			m.Spec.ReadinessGates = []clusterv1.MachineReadinessGate{{ConditionType: v1alpha1.PassedCondition}}
		})
	})
}

var timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`)

// readStored reads a file of objects as if they were this Cluster's, and had been stored just now.
// It replaces the times, and the names and UIDs that Cluster API makes up. Numbers, groups and digests stay.
func (s *story) readStored(path string, storedAt time.Time) storedObjects {
	s.t.Helper()
	file, err := os.ReadFile(path)
	s.must(err)

	// Both lists have the control plane's Machines first, and then the oldest first.
	stored, live := s.decodeStored(string(file)).machines, slices.Concat(s.controlPlane().machines(), s.pool("md").machines())
	slices.SortStableFunc(stored, func(a, b *clusterv1.Machine) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	slices.SortStableFunc(stored, func(a, b *clusterv1.Machine) int {
		return strings.Compare(a.OwnerReferences[0].Kind, b.OwnerReferences[0].Kind)
	})
	s.must(equal("the number of Machines", len(live), len(stored)))
	var machines, controllers []string
	for i, m := range stored {
		machines = append(machines, m.Name, live[i].Name, string(m.UID), string(live[i].UID))
		if controller := m.OwnerReferences[0]; controller.Kind == string(fixture.MachineSet) {
			controllers = append(controllers, controller.Name, metav1.GetControllerOf(live[i]).Name)
		}
	}
	// A Machine's name begins with its MachineSet's, so it is replaced first.
	text := strings.NewReplacer(append(machines, controllers...)...).Replace(string(file))

	age := time.Since(storedAt).Truncate(time.Second)
	return s.decodeStored(timestamp.ReplaceAllStringFunc(text, func(then string) string {
		parsed, err := time.Parse(time.RFC3339Nano, then)
		s.must(err)
		return parsed.Add(age).Format(time.RFC3339Nano)
	}))
}

// decodeStored is strict, so it fails on a stored field that today's types have lost.
func (s *story) decodeStored(text string) (stored storedObjects) {
	s.t.Helper()
	decoder := serializer.NewCodecFactory(s.client.Scheme(), serializer.EnableStrict).UniversalDeserializer()
	for _, document := range strings.Split(text, "\n---\n")[1:] {
		object, _, err := decoder.Decode([]byte(document), nil, nil)
		s.must(err)
		switch object := object.(type) {
		case *v1alpha1.RolloutGate:
			stored.gate = object
		case *v1alpha1.MachineRollout:
			stored.records = append(stored.records, object)
		case *clusterv1.Machine:
			stored.machines = append(stored.machines, object)
		}
	}
	return stored
}

// restore puts stored objects into a lab that has nothing of ours yet.
func (s *story) restore(stored storedObjects) {
	s.t.Helper()
	ctx := s.t.Context()
	for _, plural := range []string{"rolloutgates", "machinerollouts"} {
		file, err := os.ReadFile(filepath.Join(s.at.lab.Programs().Checkout, "manifests", "crd", v1alpha1.GroupVersion.Group+"_"+plural+".yaml"))
		s.must(err)
		crd := &apiextensionsv1.CustomResourceDefinition{}
		s.must(yaml.Unmarshal(file, crd))
		s.must(s.client.Create(ctx, crd))
	}
	create := func(object client.Object) {
		object.SetNamespace(s.cluster.Namespace)
		object.SetResourceVersion("")
		object.SetUID("")
		s.eventually(object.GetName()+" is restored", func(ctx context.Context) error { return s.client.Create(ctx, object) })
	}

	// The only edit: the default of stableFor, which that release didn't have, would add two minutes.
	gate := stored.gate.DeepCopy()
	gate.Spec.StableFor = &metav1.Duration{}
	create(gate)

	for _, stored := range stored.records {
		owner := s.pool(strings.TrimPrefix(stored.Spec.Owner.Name, s.cluster.Name+"-")).Object()
		s.must(s.client.Get(ctx, client.ObjectKeyFromObject(owner), owner))
		record := stored.DeepCopy()
		record.OwnerReferences[0].UID = owner.GetUID()
		create(record)
		record.Status = *stored.Status.DeepCopy()
		s.must(s.client.Status().Update(ctx, record))
	}
	for _, machine := range stored.machines {
		s.must(retry.RetryOnConflict(retry.DefaultBackoff, func() error { return s.restoreMachine(ctx, machine) }))
	}
}

// restoreMachine copies our labels, annotations and condition. The rest of a Machine is Cluster API's.
func (s *story) restoreMachine(ctx context.Context, stored *clusterv1.Machine) error {
	notOurs := func(key, _ string) bool { return !strings.Contains(key, "rollout-gate.") }
	maps.DeleteFunc(stored.Labels, notOurs)
	maps.DeleteFunc(stored.Annotations, notOurs)
	m := &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: s.cluster.Namespace, Name: stored.Name}}
	if err := fixture.Edit(ctx, s.client, m, func() {
		maps.Copy(m.Labels, stored.Labels)
		for key, value := range stored.Annotations {
			metav1.SetMetaDataAnnotation(&m.ObjectMeta, key, value)
		}
	}); err != nil {
		return err
	}
	verdict := stored.Status.Conditions[0]
	verdict.ObservedGeneration = m.Generation
	meta.SetStatusCondition(&m.Status.Conditions, verdict)
	return s.client.Status().Update(ctx, m)
}
