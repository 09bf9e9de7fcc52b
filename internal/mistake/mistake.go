// Package mistake tests a property test: it puts a mistake into the code under test, and expects a complaint.
package mistake

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Mistake replaces Right with Wrong in File, a path from the test's directory.
type Mistake struct {
	File, Right, Wrong string
	// Complaint is a pattern of what the property test must then say.
	Complaint string
}

// Source returns File with the mistake in it. It fails the test unless File has Right exactly once.
func (m Mistake) Source(t *testing.T) []byte {
	t.Helper()
	source, err := os.ReadFile(m.File)
	if err != nil {
		t.Fatal(err)
	}
	if n := strings.Count(string(source), m.Right); n != 1 {
		t.Fatalf("%s has %q %d times, and should have it once", m.File, m.Right, n)
	}
	return []byte(strings.Replace(string(source), m.Right, m.Wrong, 1))
}

// Noticed runs the tests of the current directory with the mistake built in, and expects Complaint.
func (m Mistake) Noticed(t *testing.T) {
	t.Helper()
	path, err := filepath.Abs(m.File)
	if err != nil {
		t.Fatal(err)
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{path: temporary(t, m.Source(t))}})
	if err != nil {
		t.Fatal(err)
	}
	output, err := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-overlay", temporary(t, overlay), ".", "-rapid.shrinktime=0").CombinedOutput()
	if err == nil || !regexp.MustCompile(m.Complaint).Match(output) {
		t.Errorf("the property test doesn't say %q:\n%.1000s", m.Complaint, output)
	}
}

func temporary(t *testing.T, content []byte) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
