package view

import (
	"encoding/json"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/rollout-gate/rollout-gate/plugin/internal/terminal"
)

// JSON returns a document for scripts.
func JSON(r any) (string, error) {
	document, err := encode(r)
	return terminal.EscapeJSON(document), err
}

// YAML returns the same document as JSON does.
func YAML(r any) (string, error) {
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

func encode(r any) (string, error) {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "    ")
	err := encoder.Encode(r)
	return out.String(), err
}
