package manual

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
)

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

// Tutorial returns the commands that a reader of docs/getting-started.md runs once the lab has started.
func Tutorial(checkout fs.FS) ([]Command, error) {
	page, err := Read(checkout, "docs/getting-started.md")
	if err != nil {
		return nil, err
	}
	commands, err := Commands(slices.DeleteFunc(page.Blocks, func(b Block) bool { return b.Section == "On your own clusters" }))
	if err != nil {
		return nil, err
	}
	if commands[0].Script != "make lab\n" {
		return nil, fmt.Errorf("%s should start the lab", commands[0].Where)
	}
	return commands[1:], nil
}

// FiveMinutes returns the README's commands that lead from the install to a held rollout, and back.
func FiveMinutes(checkout fs.FS) ([]Command, error) {
	page, err := Read(checkout, "README.md")
	if err != nil {
		return nil, err
	}
	return Commands(slices.DeleteFunc(page.Blocks, func(b Block) bool { return b.Section != "Hold a bad rollout in five minutes" }))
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
