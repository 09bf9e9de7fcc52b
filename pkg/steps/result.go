package steps

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/internal/wording"
)

const (
	// errorRetry is how soon a step is checked again after an error.
	errorRetry = 5 * time.Second
	// maxMessage keeps a verdict short enough for a denial, an Event and a screen.
	maxMessage = 400
)

// result is what one step found.
type result struct {
	status metav1.ConditionStatus
	// why says what the step saw and what it wanted. The same facts give the same text, or every
	// check would be a write: no countdowns, and no ports or addresses from errors.
	why string
	// again is how soon to check even if no watched object changes. Zero is never.
	again time.Duration
	// since is when what the step saw began to hold, if it can tell. A soak counts from then.
	since time.Time
	// awaitsAgent labels the Node as waiting for this step.
	awaitsAgent bool
	// unseen is true when it is unknown only for want of a look: there was none yet, or the cluster is unreachable.
	unseen bool
	// drifts is true when why has a reading that may differ at every poll.
	drifts bool
}

func holds() result { return result{status: metav1.ConditionTrue} }

func failed(format string, args ...any) result {
	return result{status: metav1.ConditionFalse, why: fmt.Sprintf(format, args...)}
}

// unknown is for a step that can't tell yet. Something else must bring the next check: see after.
func unknown(format string, args ...any) result {
	return result{status: metav1.ConditionUnknown, why: fmt.Sprintf(format, args...)}
}

// errored is unknown, and tries again soon.
func errored(err error) result {
	res := unknown("%v", err).after(errorRetry)
	res.unseen = errors.Is(err, ErrUnreachable)
	return res
}

// failedIfAny names the first problem and counts the rest. With none, it holds.
func failedIfAny(problems []string) result {
	switch len(problems) {
	case 0:
		return holds()
	case 1:
		return failed("%s", problems[0])
	default:
		return failed("%s, and %d more", problems[0], len(problems)-1)
	}
}

// after asks for the next check within d.
func (r result) after(d time.Duration) result {
	r.again = Sooner(r.again, d)
	return r
}

func (r result) holds() bool { return r.status == metav1.ConditionTrue }

func (r result) known() bool { return r.status != metav1.ConditionUnknown }

// Sooner returns the shorter of two delays, where zero is never.
func Sooner(a, b time.Duration) time.Duration {
	if a <= 0 || b > 0 && b < a {
		return max(b, 0)
	}
	return a
}

// OneLine makes text from a cluster safe to store and to print.
func OneLine(text string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) || unicode.IsSpace(r) {
			return r
		}
		return -1
	}, text)
	return wording.Cut(strings.Join(strings.Fields(text), " "), maxMessage)
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
