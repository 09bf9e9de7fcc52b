package manual_test

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/rollout-gate/rollout-gate/internal/manual"
)

var checkout = os.DirFS("../..")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func follow(link manual.Link) error {
	if _, err := fs.Stat(checkout, link.Path); err != nil || link.Anchor == "" {
		return err
	}
	if !slices.Contains(must(manual.Read(checkout, link.Path)).Anchors(), link.Anchor) {
		return fmt.Errorf("%s has no heading #%s", link.Path, link.Anchor)
	}
	return nil
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for _, page := range must(manual.Pages(checkout)) {
		for _, link := range page.Links() {
			if err := follow(link); err != nil {
				t.Errorf("%s: %v", page.Path, err)
			}
		}
	}
}

func TestEveryPageThatAFileNamesExists(t *testing.T) {
	named := regexp.MustCompile(`\b(docs/[\w-]+\.md)(?:#([\w-]+))?`)
	for _, file := range must(manual.Files(checkout)) {
		for _, found := range named.FindAllStringSubmatch(string(must(fs.ReadFile(checkout, file))), -1) {
			if err := follow(manual.Link{Path: found[1], Anchor: found[2]}); err != nil {
				t.Errorf("%s: %v", file, err)
			}
		}
	}
}

func TestEveryPageIsInTheIndex(t *testing.T) {
	index := must(manual.Read(checkout, "docs/README.md"))
	for _, page := range must(manual.Pages(checkout)) {
		if path.Dir(page.Path) == "docs" && page.Path != index.Path && !slices.Contains(index.Links(), manual.Link{Path: page.Path}) {
			t.Errorf("%s should link to %s", index.Path, page.Path)
		}
	}
}

// Only slow tests run these commands, so a page that they can't follow would be noticed late.
func TestTheTutorialAndTheReadmeCanBeFollowed(t *testing.T) {
	for _, read := range []func(fs.FS) ([]manual.Command, error){manual.Tutorial, manual.FiveMinutes} {
		if _, err := read(checkout); err != nil {
			t.Error(err)
		}
	}
}

func TestTheManualInstallsAsTheReadmeDoes(t *testing.T) {
	readme, page := must(must(manual.Read(checkout, "README.md")).Install()), must(must(manual.Read(checkout, "docs/install.md")).Install())
	if !strings.HasPrefix(page.Text, readme.Text) {
		t.Errorf("%s should begin with the commands of %s, which a test runs", page.Where, readme.Where)
	}
}

// withPage is a checkout with one page, in which ' stands for a backtick.
func withPage(text string) fs.FS {
	return fstest.MapFS{"pages/a.md": {Data: []byte(strings.ReplaceAll(text, "'", "`"))}}
}

func TestAPageIsTakenApart(t *testing.T) {
	page := must(manual.Read(withPage(`# What it can’t do
## The 'job' step
[a](b.md#c), ![d](../e.svg), [f](#g), [away](https://example.com) and 'no[h](i)
link'.
  '''sh
  # no heading \
  [j](k)
  '''
### The job step
`), "pages/a.md"))
	for what, diff := range map[string]string{
		"anchors": cmp.Diff([]string{"what-it-cant-do", "the-job-step", "the-job-step-1"}, page.Anchors()),
		"links":   cmp.Diff([]manual.Link{{Path: "pages/b.md", Anchor: "c"}, {Path: "e.svg"}, {Path: "pages/a.md", Anchor: "g"}}, page.Links()),
		"code":    cmp.Diff([]string{"job", "no[h](i) link", "# no heading  [j](k)", ""}, page.Code()),
		"blocks":  cmp.Diff([]manual.Block{{Where: "pages/a.md:5", Section: "The `job` step", Language: "sh", Text: "# no heading \\\n[j](k)\n"}}, page.Blocks),
	} {
		if diff != "" {
			t.Errorf("%s (-want +got):\n%s", what, diff)
		}
	}
}

func TestCommandsKeepTheirVariablesAndCheckTheirOutput(t *testing.T) {
	page := must(manual.Read(withPage("'''sh\nexport A=1\ntrue\n'''\n'''sh\nshow $A --watch\n'''\n'''\none  two … four\nfive\n'''\n"), "pages/a.md"))
	watch := must(manual.Commands(page.Blocks))[1]
	if watch.Script != "export A=1\nshow $A" || !watch.Watches {
		t.Errorf("got %+v", watch)
	}
	for printed, want := range map[string]bool{"one\ntwo three four five six": true, "one two five four": false, "one and two four five": false} {
		if err := watch.Check(printed); (err == nil) != want {
			t.Errorf("%q gives %v", printed, err)
		}
	}
}

func TestNoGateIsOverlooked(t *testing.T) {
	for block, want := range map[string]string{
		"yaml\n- name: a":              "RolloutGate map[afterCreate:[map[name:a]] clusterName:prod]",
		"yaml\nmisspelt: 1":            "RolloutGate map[clusterName:prod misspelt:1]",
		"yaml\nspec: {clusterName: a}": "RolloutGate map[clusterName:a]",
		"yaml\nwaves: []":              "FleetGate map[waves:[]]",
		"yaml\nkind: Cluster\n---\nkind: FleetGate\nspec: {}":  "FleetGate map[]",
		"\nkind: FleetGate\nspec: {}":                          "FleetGate map[]",
		"sh\ncat <<EOF\nkind: RolloutGate\nspec: {a: $B}\nEOF": "RolloutGate map[a:b]",
		"yaml\nargs: []": "",
		"yaml\napiVersion: rollout-gate.io/v1alpha1\nkind: Gat": `pages/a.md:1: our API has no kind "Gat"`,
		"yaml\nwords": "pages/a.md:1: it is neither an object nor a list of steps",
	} {
		got := ""
		gates, err := manual.Gates(withPage("'''" + block + "\n'''\n"))
		if err != nil {
			got = err.Error()
		}
		for _, gate := range gates {
			got += fmt.Sprint(gate.GetKind(), " ", gate.Object["spec"])
		}
		if got != want {
			t.Errorf("%q gives %q, want %q", block, got, want)
		}
	}
}
