package manual

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// FiveMinutes is the README's section that leads from the install to a held rollout.
const FiveMinutes = "Hold a bad rollout in five minutes"

// Command is a block that a reader pastes into a shell.
type Command struct {
	Where string
	// Script begins with the exports of the earlier blocks, so it can run in a new shell.
	Script string
	// Watches is whether the block ended in --watch, which Script lacks. A reader ends that when the screen is as shown,
	// so Script is to be run again until then.
	Watches bool
	// shown is the excerpt of the output that follows the block.
	shown string
}

var (
	exported   = regexp.MustCompile(`(?m)^export .*\n`)
	workerName = regexp.MustCompile(`prod-md-\w{5}-\w{5}`)
)

// Section returns the blocks under a heading of the second level, or with "" those before the first.
func (p Page) Section(title string) []Block {
	return slices.DeleteFunc(slices.Clone(p.Blocks), func(b Block) bool { return b.Section != title })
}

// Install returns the first block that has "helm install".
func (p Page) Install() (Block, error) {
	for _, block := range p.Blocks {
		if strings.Contains(block.Text, "helm install ") {
			return block, nil
		}
	}
	return Block{}, fmt.Errorf("%s doesn't install with Helm", p.Path)
}

// Commands takes each block with no language for the output of the sh block before it.
func Commands(blocks []Block) (commands []Command, err error) {
	variables := ""
	for i, block := range blocks {
		switch {
		case block.Language == "sh":
			script, watches := strings.CutSuffix(block.Text, " --watch\n")
			commands = append(commands, Command{Where: block.Where, Script: variables + script, Watches: watches})
			variables += strings.Join(exported.FindAllString(script, -1), "")
		case block.Language == "" && i > 0 && blocks[i-1].Language == "sh":
			commands[len(commands)-1].shown = block.Text
		default:
			return nil, fmt.Errorf("%s is neither commands nor their output", block.Where)
		}
	}
	if len(commands) == 0 {
		return nil, errors.New("there are no commands")
	}
	return commands, nil
}

// Check looks for the lines that the page shows, in their order. Spacing and the names of workers may differ, and … stands for any text.
func (c Command) Check(printed string) error {
	plain := func(text string) string {
		return strings.Join(strings.Fields(workerName.ReplaceAllString(text, "WORKER")), " ")
	}
	rest := plain(printed)
	for part := range strings.FieldsFuncSeq(c.shown, func(r rune) bool { return r == '\n' || r == '…' }) {
		var found bool
		if _, rest, found = strings.Cut(rest, plain(part)); !found {
			return fmt.Errorf("%s should print %q, but printed\n%s", c.Where, part, printed)
		}
	}
	return nil
}
