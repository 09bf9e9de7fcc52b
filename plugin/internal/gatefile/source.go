package gatefile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rollout-gate/rollout-gate/internal/wording"
)

// source is the text of one document.
type source struct {
	text []byte
	// linesBefore is how many lines of the file come before the text.
	linesBefore int
	isJSON      bool
}

func linesIn(text []byte) int { return bytes.Count(text, []byte("\n")) }

// split finds a file's documents without building them, so that one that is too large costs no memory.
// kubectl's reader would do that too, but it doesn't tell on which line a document begins.
func split(file []byte, each func(source) error) error {
	start, end, linesBefore := 0, 0, 0
	flush := func() error {
		s := source{text: file[start:end], linesBefore: linesBefore}
		start, linesBefore = end, linesBefore+linesIn(s.text)
		return s.splitJSON(each)
	}
	for line := range bytes.Lines(file) {
		if bytes.HasPrefix(line, []byte("---")) && (len(line) == 3 || line[3] <= ' ') {
			if err := flush(); err != nil {
				return err
			}
		}
		end += len(line)
	}
	return flush()
}

// splitJSON takes JSON objects off the front of the text, as jq prints them. What is left is YAML.
func (s source) splitJSON(each func(source) error) error {
	for {
		rest := bytes.TrimLeft(s.text, " \t\r\n")
		var object json.RawMessage
		if !bytes.HasPrefix(rest, []byte("{")) || json.NewDecoder(bytes.NewReader(rest)).Decode(&object) != nil {
			return each(s)
		}
		s.linesBefore += linesIn(s.text[:len(s.text)-len(rest)])
		if err := each(source{object, s.linesBefore, true}); err != nil {
			return err
		}
		s.text, s.linesBefore = rest[len(object):], s.linesBefore+linesIn(object)
	}
}

// parse builds the syntax tree, in which aliases aren't expanded. It returns nil for an empty document.
func (s source) parse() (*yaml.Node, error) {
	switch {
	case len(s.text) > maxDocumentMiB<<20:
		return nil, fmt.Errorf("the document at line %d is larger than %d MiB, the limit for one document", s.linesBefore+1, maxDocumentMiB)
	case s.isJSON:
		tokens := json.NewDecoder(bytes.NewReader(s.text))
		tokens.UseNumber()
		return (&jsonParser{text: s.text, tokens: tokens, line: 1}).next()
	case len(bytes.TrimSpace(s.text)) == 0:
		return nil, nil
	}
	root, err := parseYAML(s.text)
	if err == nil {
		return root, nil
	}
	// The parser counts lines from the start of what it is given.
	_, err = parseYAML(append(bytes.Repeat([]byte("\n"), s.linesBefore), s.text...))
	cause := strings.Replace(strings.TrimPrefix(fmt.Sprint(err), "yaml: "), "cannot start any token", "cannot start any token, such as a tab or a backtick", 1)
	return nil, errors.New("it isn't valid YAML or JSON: " + wording.Cut(cause, wording.MaxLine))
}

func parseYAML(text []byte) (*yaml.Node, error) {
	var document, more yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	err := decoder.Decode(&document)
	if err == nil {
		if err = decoder.Decode(&more); err == nil {
			err = fmt.Errorf("line %d: a second document must begin with --- after a line feed", more.Line)
		}
	}
	switch {
	case !errors.Is(err, io.EOF):
		return nil, err
	case len(document.Content) == 0 || document.Content[0].Tag == nullTag:
		return nil, nil
	}
	return document.Content[0], nil
}

// jsonParser builds the same tree from JSON. The YAML parser refuses some valid JSON, such as "\ud83d\ude00".
type jsonParser struct {
	text         []byte
	tokens       *json.Decoder
	offset, line int
}

func (p *jsonParser) next() (*yaml.Node, error) {
	token, err := p.tokens.Token()
	if err != nil {
		return nil, err
	}
	offset := int(p.tokens.InputOffset())
	p.offset, p.line = offset, p.line+linesIn(p.text[p.offset:offset])
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: p.line}
	switch token := token.(type) {
	case nil:
		node.Tag = nullTag
	case string:
		node.Value, node.Style = token, yaml.DoubleQuotedStyle
	case json.Delim:
		if node.Kind = yaml.SequenceNode; token == '{' {
			node.Kind = yaml.MappingNode
		}
		for p.tokens.More() {
			child, err := p.next()
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		_, err = p.tokens.Token()
	default:
		node.Value = fmt.Sprint(token)
	}
	return node, err
}
