package placeholder_test

import (
	"fmt"
	"testing"

	"github.com/rollout-gate/rollout-gate/internal/placeholder"
)

func TestWhatCountsAsAPlaceholder(t *testing.T) {
	values := map[string]string{".a": "A", ".b": "{{ .a }}"}
	for template, want := range map[string]string{
		"up{a='b'} }}":         "up{a='b'} }}",
		"x{{.a}}-{{\n .a\t}}y": "xA-Ay",
		"{{ .b }}{{ .a }}":     "{{ .a }}A",
		"{{ .a }}-{{ .c }}":    `refused "{{ .c }}" after "{{ .a }}-"`,
		"x{{ .a":               `refused "{{ .a" after "x"`,
		"{{ .a } {{ .a }}":     `refused "{{ .a " after ""`,
		"{{{ .a }}}":           `refused "{{" after ""`,
	} {
		got, err := placeholder.Expand(template, func(use placeholder.Use) (string, error) {
			if value, known := values[use.Name]; known {
				return value, nil
			}
			return "", fmt.Errorf("refused %q after %q", use.Written, use.Before)
		})
		if err != nil {
			got += err.Error()
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", template, got, want)
		}
	}
}
