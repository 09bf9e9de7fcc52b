package steps

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollout-gate/rollout-gate/pkg/endpoint"
)

const postStep = "{name: ask, http: {url: 'https://inventory.example', method: POST}}"

func TestAStopWaitsUntilAPostIsAnsweredAndWrittenDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSlowScene(t, postStep)
		s.poll("m", "Unknown checking")
		stopped := s.stop()
		wantEqual(t, stopped(), false)
		s.answer(passes())
		wantEqual(t, stopped(), false)

		s.poll("another", "Unknown checking")
		s.wantUnderWay(0)

		s.target.Machine.UID = "m"
		s.target.Memory.set(s.list()[0].key(), progress{Owed: true})
		s.engine.Collect(s.list(), s.target)
		wantEqual(t, stopped(), false)
		s.engine.Collect(s.list(), s.target) // Now the memory is as it was stored.
		wantEqual(t, stopped(), true)
	})
}

func TestAStopGivesUpOnAPostThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSlowScene(t, postStep)
		s.poll("m", "Unknown checking")
		stopped := s.stop()
		time.Sleep(stopPatience)
		wantEqual(t, stopped(), true)
	})
}

func TestAStopWaitsForNoLook(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSlowScene(t, cniStep)
		s.poll("m", "Unknown checking")
		wantEqual(t, s.stop()(), true)
	})
}

// stop asks the Background to stop. What it returns lets a second of the bubble's time pass, and reports whether it has.
func (s *slowScene) stop() func() bool {
	ended, cancel := context.WithCancel(s.t.Context())
	cancel()
	result := make(chan error, 1)
	go func() { result <- s.engine.Background.Start(ended) }()
	return func() bool {
		time.Sleep(time.Second)
		synctest.Wait()
		return len(result) > 0
	}
}

func TestAPostsSuccessCountsWhateverItsBody(t *testing.T) {
	l := serve(t, answering(http.StatusOK, strings.Repeat("x", endpoint.MaxReply+1)))
	s := askScene(t, "http", fmt.Sprintf("url: '%s', method: POST", l.URL), l.URL)
	s.begin("ask")
	s.want("True")
}
