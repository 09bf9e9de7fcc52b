package announce

import (
	"strings"
	"testing"

	"k8s.io/client-go/tools/events"
)

func TestANoteIsCutToTheBytesThatTheAPIServerTakes(t *testing.T) {
	for note, want := range map[string]string{
		"100% full":               "100% full",
		strings.Repeat("a", 2000): strings.Repeat("a", 1024),
		// A verdict may have 400 characters, and these take three bytes each.
		strings.Repeat("故", 400): strings.Repeat("故", 341),
	} {
		recorder := events.NewFakeRecorder(1)
		fitting{recorder}.Eventf(nil, nil, "Normal", "Held", "Report", "%s", note)
		if got := strings.TrimPrefix(<-recorder.Events, "Normal Held "); got != want {
			t.Errorf("%.20s…: got %d bytes, want %d", note, len(got), len(want))
		}
	}
}
