package view

import (
	"encoding/json"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/rollout-gate/rollout-gate/plugin/internal/report"
	"github.com/rollout-gate/rollout-gate/plugin/internal/terminal"
)

// JSON returns the report for scripts.
func JSON(r report.Report) (string, error) {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "    ")
	err := encoder.Encode(r)
	return terminal.EscapeJSON(out.String()), err
}

// YAML returns the same document as JSON does.
func YAML(r report.Report) (string, error) {
	// The YAML reader refuses raw control characters, so it gets the escaped JSON.
	document, err := JSON(r)
	if err != nil {
		return "", err
	}
	converted, err := yaml.JSONToYAML([]byte(document))
	return string(converted), err
}
