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
	document, err := encode(r)
	return terminal.EscapeJSON(document), err
}

// YAML returns the same document as JSON does.
func YAML(r report.Report) (string, error) {
	document, err := encode(r)
	if err != nil {
		return "", err
	}
	flow := terminal.EscapeJSONAsYAML(document)
	block, err := yaml.JSONToYAML([]byte(flow))
	if err != nil || terminal.Safe(string(block)) {
		return string(block), err
	}
	// The YAML writer leaves such characters as U+202E raw and unquoted. The flow style can escape them.
	return flow, nil
}

func encode(r report.Report) (string, error) {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "    ")
	err := encoder.Encode(r)
	return out.String(), err
}
