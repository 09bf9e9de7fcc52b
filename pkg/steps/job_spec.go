package steps

import (
	"cmp"
	"errors"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kjson "sigs.k8s.io/json"

	"github.com/rollout-gate/rollout-gate/internal/names"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

const maxJobSpec = 16 << 10

// validate finds the common mistakes. The workload cluster's API server has the last word.
func (j job) validate(phase Phase, path *field.Path) field.ErrorList {
	if phase == BeforeUpgrade && j.RunOn == v1alpha1.JobPlaceNode {
		return field.ErrorList{field.Invalid(path.Child("runOn"), j.RunOn, "must be AnyNode in beforeUpgrade, which has no Node")}
	}
	path = path.Child("spec")
	if len(j.Spec.Raw) > maxJobSpec {
		return field.ErrorList{field.TooLong(path, "", maxJobSpec)}
	}
	spec, err := j.decode()
	if err != nil {
		return field.ErrorList{field.Invalid(path, field.OmitValueType{}, err.Error())}
	}

	var errs field.ErrorList
	if spec.TTLSecondsAfterFinished != nil {
		errs = append(errs, field.Forbidden(path.Child("ttlSecondsAfterFinished"), "the Job must stay until its result is read; the server deletes it"))
	}
	pod, path := spec.Template.Spec, path.Child("template", "spec")
	if pod.RestartPolicy == corev1.RestartPolicyAlways {
		errs = append(errs, field.NotSupported(path.Child("restartPolicy"), pod.RestartPolicy, []string{"Never", "OnFailure"}))
	}
	if pod.NodeName != "" && j.RunOn == v1alpha1.JobPlaceNode {
		errs = append(errs, field.Forbidden(path.Child("nodeName"), "runOn: Node sets it"))
	}
	if len(pod.Containers) == 0 {
		errs = append(errs, field.Required(path.Child("containers"), "a Job needs a container"))
	}
	for i, container := range pod.Containers {
		for _, why := range validation.IsDNS1123Label(container.Name) {
			errs = append(errs, field.Invalid(path.Child("containers").Index(i).Child("name"), container.Name, why))
		}
		if container.Image == "" {
			errs = append(errs, field.Required(path.Child("containers").Index(i).Child("image"), "a container needs an image"))
		}
	}
	return errs
}

func (j job) decode() (batchv1.JobSpec, error) {
	var spec batchv1.JobSpec
	unknownFields, err := kjson.UnmarshalStrict(j.Spec.Raw, &spec)
	return spec, errors.Join(append(unknownFields, err)...)
}

func (j job) build(r *run, key client.ObjectKey) (*batchv1.Job, error) {
	spec, err := j.decode()
	if err != nil {
		return nil, err
	}
	jobLabels := labels.Set{v1alpha1.JobStepLabel: r.step.Spec.Name}
	var owners []metav1.OwnerReference
	if r.Machine != nil {
		jobLabels[v1alpha1.JobMachineLabel] = names.Fit(r.Machine.Name, "", validation.LabelValueMaxLength)
		// So the Job goes even if its Machine is deleted while the server is down.
		owners = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: r.node.Name, UID: r.node.UID}}
	}
	spec.Template.Labels = labels.Merge(spec.Template.Labels, jobLabels)

	pod := &spec.Template.Spec
	pod.RestartPolicy = cmp.Or(pod.RestartPolicy, corev1.RestartPolicyNever)
	if j.RunOn == v1alpha1.JobPlaceNode {
		pod.NodeName = r.node.Name
		pod.Tolerations = append(pod.Tolerations, corev1.Toleration{Operator: corev1.TolerationOpExists})
	}
	var env []corev1.EnvVar
	for _, fact := range r.facts() {
		env = append(env, corev1.EnvVar{Name: "ROLLOUT_GATE_" + fact.variable, Value: fact.value})
	}
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			c := &containers[i]
			// Ours come first, so that the container's own can refer to them.
			c.Env = slices.Concat(env, c.Env)
			c.TerminationMessagePolicy = cmp.Or(c.TerminationMessagePolicy, corev1.TerminationMessageFallbackToLogsOnError)
		}
	}

	return &batchv1.Job{Spec: spec, ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, Labels: jobLabels, OwnerReferences: owners}}, nil
}
