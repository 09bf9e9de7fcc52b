//go:build node

package node

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rollout-gate/rollout-gate/internal/manual"
)

// theReadmeInstalls leaves it to each containerd to pull the image.
func theReadmeInstalls(s story) {
	page, err := manual.Read(os.DirFS(clone), "README.md")
	s.must(err)
	block, err := page.Install()
	s.must(err)
	for line := range strings.FieldsFuncSeq(block.Text, func(r rune) bool { return r == '\n' }) {
		if strings.HasPrefix(line, "helm install ") {
			s.helmBegan = time.Now()
		}
		s.paste(strings.ReplaceAll(line, "REGISTRY", registry))
	}
}

// theReadmeHoldsABadRollout follows the install with no wait between them, as a reader's script would.
func theReadmeHoldsABadRollout(s story) {
	commands, err := manual.FiveMinutes(os.DirFS(clone))
	s.must(err)
	before := s.workerNames()

	for _, command := range commands {
		if !command.Watches {
			s.must(command.Check(s.paste(command.Script)))
			continue
		}
		var screen string
		s.eventually("the screen is as shown after "+command.Where, func(ctx context.Context) (err error) {
			screen, err = s.shell(ctx, command.Script)
			return errors.Join(err, command.Check(screen))
		})
		s.t.Logf("%s after \"helm install\" began:\n%s", time.Since(s.helmBegan).Round(time.Second), screen)
	}

	if after := s.workerNames(); !slices.Equal(after, before) {
		s.t.Errorf("the pool has %v, want %v as before", after, before)
	}
}
