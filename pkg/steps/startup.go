package steps

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/rollout-gate/rollout-gate/pkg/podstate"
	"github.com/rollout-gate/rollout-gate/pkg/policy"
)

// clockSkew is how far a Node's clock may be ahead before its times are ignored.
const clockSkew = time.Minute

func (s Step) stableFor() time.Duration { return policy.StableFor(s.gates...) }

// joined is when the Machine got its Node. The Node's own age can't tell: a provider may reuse an old Node object.
func (r *run) joined() time.Time { return latest(r.Machine.CreationTimestamp.Time, r.Memory.Joined) }

// absent is the result for something that a Node lacks. It waits for the start-up time, and then fails.
func (r *run) absent(format string, args ...any) result {
	return r.absentSince(time.Time{}, fmt.Sprintf(format, args...))
}

// absentSince is absent for something that began to start at a known time.
func (r *run) absentSince(began time.Time, why string) result {
	switch r.step.Phase {
	case BeforeUpgrade:
		return failed("%s", why) // No Node is starting.
	case BeforeDelete:
		return waiting("%s", why)
	default:
	}
	// A Machine from before the gate had its start-up long ago. For any other, what goes missing later gets the whole time again.
	if (r.Replacing || !r.Memory.Joined.IsZero()) && r.progress.Missed.IsZero() {
		r.progress.Missed = r.now
	}
	began = latest(began, latest(r.joined(), r.progress.Missed))
	return r.waitFrom(began, why)
}

func (r *run) waitFrom(began time.Time, why string) result {
	timeout := policy.StartupTimeout(r.step.gates...)
	if left := began.Add(timeout).Sub(r.now); timeout > 0 && left > 0 {
		return waiting("%s", why).after(left)
	}
	return failed("%s", why)
}

// judgePod is the result for a Pod that must work. The subject names it in the message.
func (r *run) judgePod(subject string, pod *corev1.Pod, minReady time.Duration) result {
	stableFor := r.step.stableFor()
	switch trouble, troubled := podstate.TroubleOf(pod, r.now, stableFor); {
	case troubled && trouble.Broken:
		return r.blaming(pod, failed("%s %s", subject, trouble.Text).after(podstate.RecoversAt(pod, stableFor).Sub(r.now)))
	case troubled:
		return r.blaming(pod, r.absentSince(pod.CreationTimestamp.Time, subject+" "+trouble.Text))
	}
	res := passes()
	if stableFor > 0 {
		length := max(stableFor, minReady)
		if res = r.trial(subject+" must stay Ready", podstate.Since(pod), length); podstate.RecoversAt(pod, length).After(r.now) && r.plausible(podstate.Since(pod)) {
			until := latest(res.until, podstate.RecoversAt(pod, length))
			res = soaking(until, r.now, "%s has restarted, and must stay Ready for %s", subject, duration.HumanDuration(length))
		}
	}
	res.since = podstate.Since(pod)
	return res
}

// trial waits until a generation's first Machine has been as it is now for a length of time.
func (r *run) trial(what string, since time.Time, length time.Duration) result {
	if !r.OnTrial || r.step.Phase != AfterCreate || length == 0 {
		return passes()
	}
	if !r.plausible(since) || since.Before(r.joined()) {
		since = r.joined()
	}
	return soaking(since.Add(length), r.now, "%s for %s", what, duration.HumanDuration(length))
}

func (r *run) plausible(t time.Time) bool { return t.Sub(r.now) < clockSkew }
