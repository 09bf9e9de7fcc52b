package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/manifests"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/plugin/internal/installation"
	"github.com/rollout-gate/rollout-gate/plugin/internal/management"
	"github.com/rollout-gate/rollout-gate/plugin/internal/report"
)

// Options say what to examine.
type Options struct {
	Scope management.Scope
	// Version is the plugin's.
	Version string
	// Flags go into each advised command, so that it reaches the same management cluster.
	Flags []string
	Now   time.Time
}

// read is something that was asked of the API server, which may have refused.
type read[T any] struct {
	value T
	err   error
}

func readOf[T any](value T, err error) read[T] { return read[T]{value, err} }

// exam has what several checks need.
type exam struct {
	Options
	c *management.Connection
	// manifests are the install that is built into the plugin.
	manifests []*unstructured.Unstructured

	fleet read[inventory.Fleet]
	// status is that of fleet, if it was read.
	status report.Report
	gates  read[[]v1alpha1.RolloutGate]

	// These are read only where the CRDs are. probe has the running server's version.
	probe      read[string]
	deployment read[*appsv1.Deployment]
	webhooks   []webhookSet
	tool       installation.Tool
}

// Examine makes every check. It writes nothing: it asks the webhook by a dry run.
func Examine(ctx context.Context, c *management.Connection, options Options) (Report, error) {
	e := &exam{Options: options, c: c}
	if err := e.gather(ctx); err != nil {
		return Report{}, err
	}
	r := Report{TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "DoctorReport"}, Time: metav1.NewTime(e.Now)}
	for _, check := range []struct {
		name    Check
		applies bool
		make    func(context.Context) []Finding
	}{
		{ClusterAPI, true, e.clusterAPI},
		{Install, true, e.install},
		{Leftovers, e.serverGone(), e.leftovers},
		{Server, e.installed(), e.server},
		{Certificate, e.installed(), e.certificate},
		{Versions, e.installed(), e.versions},
		{ServerRBAC, e.installed(), e.serverRBAC},
		{UserRBAC, true, e.userRBAC},
		{Gates, e.installed(), e.ofFleet(e.gatesWork)},
		{FleetGates, e.installed(), e.fleetGates},
		{Floors, e.installed(), e.ofFleet(e.floors)},
		{Connections, true, e.ofFleet(e.connections)},
		{Rollouts, true, e.ofFleet(e.rollouts)},
		{InPlaceUpdates, true, e.ofFleet(e.inPlaceUpdates)},
	} {
		if !check.applies {
			continue
		}
		for _, f := range check.make(ctx) {
			f.Check = check.name
			r.Findings = append(r.Findings, e.complete(f))
		}
	}
	return r, ctx.Err()
}

// complete makes an advised command reach the same cluster, and leaves the repair of an install to the tool that made it.
func (e *exam) complete(f Finding) Finding {
	const instead = `%s. It is %s, so use %q and not "kubectl rollout-gate install".`
	switch remedy := strings.TrimSuffix(f.Remedy, ":"); {
	case f.Command == nil:
		return f
	case !slices.Equal(f.Command, installCommand):
	case e.tool.HelmRelease != "":
		return f.fix(fmt.Sprintf(instead, remedy, "the Helm release "+e.tool.HelmRelease+" in namespace "+e.tool.Namespace, "helm upgrade"))
	case e.tool.Clusterctl:
		return f.fix(fmt.Sprintf(instead, remedy, "a Cluster API provider", "clusterctl upgrade apply"))
	case e.installed() && e.deployment.err == nil && e.serverVersion() == e.Version:
		// A repair keeps the image, which may be from a mirror.
		if container := installation.Container(e.deployment.value); container != nil {
			f.Command = slices.Concat(f.Command, []string{"--image", container.Image})
		}
	}
	return f.fix(f.Remedy, slices.Concat(f.Command, e.Flags)...)
}

func (e *exam) gather(ctx context.Context) (err error) {
	e.fleet = readOf(e.c.Read(ctx, e.Scope))
	if err := e.fleet.err; err != nil && !apierrors.IsForbidden(err) && !meta.IsNoMatchError(err) {
		return err
	}
	if e.manifests, err = manifests.Objects(manifests.Options{}); err != nil {
		return err
	}
	var gates v1alpha1.RolloutGateList
	e.gates.err = e.c.List(ctx, &gates, client.InNamespace(e.Scope.Namespace))
	e.gates.value = gates.Items

	in := report.Input{Fleet: e.fleet.value, Now: e.Now}
	if e.hasCRDs() {
		e.probe = readOf(installation.Probe(ctx, e.c, e.probeNamespace()))
		e.webhooks, e.tool = e.readWebhooks(ctx), installation.ToolOf(ctx, e.c)
		if e.deployment = readOf(installation.Deployment(ctx, e.c)); e.deployment.err == nil {
			in.Deployment = e.deployment.value
		}
	}
	e.status = report.Build(in)
	return nil
}

func (e *exam) hasCRDs() bool { return !meta.IsNoMatchError(e.gates.err) }

// installed is also false after an uninstall, which leaves the CRDs and the gates.
func (e *exam) installed() bool {
	mayBeThere := func(set webhookSet) bool { return !apierrors.IsNotFound(set.err) }
	return e.hasCRDs() && (!apierrors.IsNotFound(e.deployment.err) || slices.ContainsFunc(e.webhooks, mayBeThere))
}

// probeNamespace is one that exists, if any is known to.
func (e *exam) probeNamespace() string {
	for _, cluster := range e.fleet.value.Clusters {
		if cluster.DeletionTimestamp == nil {
			return cluster.Namespace
		}
	}
	return e.c.Namespace
}

// ofFleet makes a check that needs the Clusters. Where Cluster API is missing, its own finding says it all.
func (e *exam) ofFleet(check func(context.Context) []Finding) func(context.Context) []Finding {
	return func(ctx context.Context) []Finding {
		switch {
		case meta.IsNoMatchError(e.fleet.err):
			return nil
		case e.fleet.err != nil:
			return []Finding{e.unread("the Clusters with their Machines and gates", e.fleet.err)}
		default:
			return check(ctx)
		}
	}
}

// unread is the finding for something that a check needs and couldn't read.
func (e *exam) unread(what string, err error) Finding {
	if apierrors.IsForbidden(err) {
		return notChecked("You may not read %s.", what)
	}
	return notChecked("Can't read %s: %v.", what, e.c.Explain(err))
}

// get reads an object of a kind that the plugin's scheme lacks into a type that has the fields wanted.
func get[T any](ctx context.Context, c client.Reader, kind schema.GroupVersionKind, key client.ObjectKey) (into T, err error) {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	if err := c.Get(ctx, key, object); err != nil {
		return into, err
	}
	return as[T](object)
}

// list is get for all the objects of a kind. A kind that isn't served has none.
func list[T any](ctx context.Context, c client.Reader, kind schema.GroupVersionKind) ([]T, error) {
	objects := &unstructured.UnstructuredList{}
	objects.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err := c.List(ctx, objects); err != nil && !meta.IsNoMatchError(err) {
		return nil, err
	}
	all := make([]T, len(objects.Items))
	for i := range all {
		var err error
		if all[i], err = as[T](&objects.Items[i]); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func as[T any](object *unstructured.Unstructured) (into T, err error) {
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &into)
	return into, err
}

// shipped returns the built-in objects of a kind. They are compiled in, so one that doesn't fit its type is a bug.
func shipped[T any](e *exam, kind string) []T {
	var all []T
	for _, object := range e.manifests {
		if object.GetKind() == kind {
			typed, err := as[T](object)
			utilruntime.Must(err)
			all = append(all, typed)
		}
	}
	return all
}
