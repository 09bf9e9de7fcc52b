// Package baseline works out what most of an owner's old Nodes have, and how a new Node differs from that.
package baseline

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/podstate"
)

// ErrNotRecorded says that a rollout has begun, and its old Nodes haven't been looked at yet.
var ErrNotRecorded = errors.New("the baseline isn't recorded yet")

// Source is what a baseline is worked out from.
type Source struct {
	// Recorded is the baseline so far, if there is one.
	Recorded *v1alpha1.OldNodes
	// Voters are the Nodes that decide: the baseline has what most of them have. A Node that is gone or not Ready has no vote.
	Voters []string
	// Others are further old Nodes, such as those that are leaving. Only their labels and their working applications count.
	Others    []string
	Now       time.Time
	StableFor time.Duration
}

// Baseline is what was recorded, with what the old Nodes add to it now. It is good for one check.
type Baseline struct {
	v1alpha1.OldNodes
	// Working and Broken are the revisions of applications that have such a Pod on an old Node now.
	Working, Broken sets.Set[podstate.Revision]

	workload client.Reader
	nodes    []*corev1.Node
	// devices has each Node's DRA drivers.
	devices func() (map[string][]string, error)
}

// Of looks at the old Nodes.
func Of(ctx context.Context, workload client.Reader, from Source) (*Baseline, error) {
	b := &Baseline{workload: workload, Working: sets.New[podstate.Revision](), Broken: sets.New[podstate.Revision]()}
	b.devices = sync.OnceValues(func() (map[string][]string, error) { return readDevices(ctx, workload) })
	if from.Recorded != nil {
		from.Recorded.DeepCopyInto(&b.OldNodes)
	}
	votes, voters := map[trait]int32{}, int32(0)
	for i, name := range slices.Concat(from.Voters, from.Others) {
		node := &corev1.Node{}
		if err := workload.Get(ctx, client.ObjectKey{Name: name}, node, client.UnsafeDisableDeepCopy); apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		b.nodes = append(b.nodes, node)
		if Condition(node, corev1.NodeReady).Status != corev1.ConditionTrue {
			continue
		}
		pods, err := podstate.On(ctx, workload, name)
		if err != nil {
			return nil, err
		}
		voter := i < len(from.Voters)
		if b.noteApplications(pods, from, voter); !voter {
			continue
		}
		traits, err := b.traitsOf(ctx, node, pods, from)
		if err != nil {
			return nil, err
		}
		voters++
		for t := range traits {
			votes[t]++
		}
	}
	b.grow(votes, voters)
	return b, nil
}

// works reports whether a Pod counts for the baseline. After the first look it must have worked for stableFor:
// a daemon that is installed in mid-rollout and crashes everywhere is Ready everywhere for its first seconds.
func (from Source) works(pod *corev1.Pod) bool {
	return podstate.Works(pod, from.Now, from.StableFor) && (from.Recorded == nil || from.Now.Sub(podstate.Since(pod)) >= from.StableFor)
}

func (b *Baseline) noteApplications(pods []*corev1.Pod, from Source, voter bool) {
	for _, pod := range pods {
		revision, ok := podstate.RevisionOf(pod)
		if !ok || !podstate.Active(pod) {
			continue
		}
		switch trouble, troubled := podstate.TroubleOf(pod, from.Now, from.StableFor); {
		case from.works(pod):
			b.Working.Insert(revision)
		case voter && troubled && (trouble.Broken || pod.Status.Phase == corev1.PodRunning):
			b.Broken.Insert(revision)
		}
	}
}

// grow adds what most of the voters have. Something that 1 of 3 Nodes had is not added when that Node is the last
// one left: only a rise in the number of Nodes that have it can add it.
func (b *Baseline) grow(votes map[trait]int32, voters int32) {
	if voters > 0 && voters >= b.Nodes {
		// A taint in the baseline excuses, so one that the old Nodes had only for a moment must leave again.
		b.Nodes, b.Taints = voters, nil
	}
	minority := map[string]int32{}
	maps.Copy(minority, b.Minority)
	for t, n := range votes {
		switch key := t.String(); {
		case b.has(t):
		case 2*n > voters && n > minority[key]:
			b.add(t)
			delete(minority, key)
		default:
			minority[key] = max(minority[key], n)
		}
	}
	if b.Minority = nil; len(minority) > 0 {
		b.Minority = minority
	}
}

// Worked reports whether a revision of an application has worked on an old Node.
func (b *Baseline) Worked(revision podstate.Revision) bool {
	return b.Working.Has(revision) || b.Workloads[revision.String()] > 0
}

// IgnoreAbsent drops the errors that mean there is no such object, or no such kind.
func IgnoreAbsent(err error) error {
	if meta.IsNoMatchError(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}
