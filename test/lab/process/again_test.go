package process

import (
	"os"
	"path/filepath"
	"testing"
)

func TestExtraArgumentsHoldForOneRun(t *testing.T) {
	log := filepath.Join(t.TempDir(), "log")
	p, err := Start("echo", log, "echo", "always")
	for _, extra := range []string{"second", "third"} {
		if err != nil {
			t.Fatal(err)
		}
		<-p.done
		p, err = p.Again(t.Context(), extra)
	}
	if err != nil {
		t.Fatal(err)
	}
	<-p.done
	if got, err := os.ReadFile(log); err != nil || string(got) != "always\nalways second\nalways third\n" {
		t.Errorf("got %q, %v", got, err)
	}
}
