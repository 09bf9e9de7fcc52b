// Package announce is how the server's Events are made.
package announce

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
)

// maxNote is in bytes. The API server refuses an Event with a longer note.
const maxNote = 1024

// Recorder returns the server's recorder, which cuts a note that is too long.
func Recorder(mgr ctrl.Manager) events.EventRecorder {
	return fitting{mgr.GetEventRecorder("rollout-gate")}
}

type fitting struct{ events.EventRecorder }

func (f fitting) Eventf(regarding, related runtime.Object, eventType, reason, action, format string, args ...any) {
	note := fmt.Sprintf(format, args...)
	f.EventRecorder.Eventf(regarding, related, eventType, reason, action, "%s", strings.ToValidUTF8(note[:min(len(note), maxNote)], ""))
}

// Apart logs a message, and gives it an Event of its own. Events that differ only in their note
// are merged and the later note is lost, so the action gets a digest of the message.
func Apart(ctx context.Context, recorder events.EventRecorder, regarding runtime.Object, eventType, reason, action, message string) {
	ctrl.LoggerFrom(ctx).Info(reason, "message", message)
	recorder.Eventf(regarding, nil, eventType, reason, fmt.Sprintf("%s-%.4x", action, sha256.Sum256([]byte(message))), "%s", message)
}
