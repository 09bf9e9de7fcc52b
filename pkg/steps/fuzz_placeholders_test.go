package steps

import (
	"net/url"
	"path"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/endpoint"
)

// awkwardValues are what a Node's name or a provider's ID might contain.
var awkwardValues = []string{
	"node-1.example", "aws:///eu-west-1a/i-0", "v1.34.0+build", "..", "../admin", "%2e%2e", "a b&c=d#e?f", "@other.example/",
	`a"} or up{b="`, `'`, `\`, "`", "a\nb", ".*", "{{ .node.name }}", "é\u2028",
}

func factsOf(value string) []fact {
	facts := sampleFacts(AfterCreate)
	for i := range facts {
		facts[i].value = value
	}
	return facts
}

func addWithEachValue(f *testing.F, templates ...string) {
	for _, template := range templates {
		for _, value := range awkwardValues {
			f.Add(template, value)
		}
	}
}

// A value never changes the shape of a URL, and no URL gets out from under --allow-url. Nothing is called.
func FuzzURL(f *testing.F) {
	addWithEachValue(f,
		"https://hooks.example/ok/{{ .node.name }}/ready?id={{.machine.providerID}}&x=1",
		"https://hooks.example/{{ .node.name }}",
		"https://hooks.example/ok/.{{ .node.name }}",
		"https://hooks.example/ok/prüfung/{{ .node.name }}",
		"https://hooks.example{{ .node.name }}/ok",
		"https://{{ .node.name }}@hooks.example/ok",
		"https://hooks.example/ok/%{{ .node.name }}",
	)
	for _, template := range []string{
		"https://HOOKS.example:443/ok/", "http://hooks.example/ok", "https://hooks.example/okay", "https://hooks.example/ok%2Fa",
		"https://hooks.example/ok/%252e%252e/a", `https://hooks.example/ok/..\a`, "https://hooks.example/ok/..;/a", "{{", "{{ .nope }}", "",
	} {
		f.Add(template, "a")
	}
	var allowed endpoint.AllowedURLs
	if err := allowed.Set("https://hooks.example/ok"); err != nil {
		f.Fatal(err)
	}
	shape := func(u *url.URL) [4]string {
		return [4]string{u.Scheme, u.Host, strconv.Itoa(strings.Count(u.EscapedPath(), "/")), strconv.Itoa(strings.Count(u.RawQuery, "&"))}
	}
	f.Fuzz(func(t *testing.T, template, value string) {
		e := callee{Endpoint: v1alpha1.Endpoint{URL: template}}
		sample, err := e.sample(AfterCreate)
		if err != nil {
			return // The gate is refused.
		}
		u, err := e.locate("", factsOf(value))
		if err != nil {
			return // The step says why it can't be checked.
		}
		if shape(u) != shape(sample) || u.User != nil || u.Fragment != "" {
			t.Fatalf("%q makes %s of %s", value, u, template)
		}
		if !allowed.Allows(u) {
			return
		}
		cleaned := path.Clean(strings.ReplaceAll(u.Path, `\`, "/")) + "/"
		if u.Scheme != "https" || !strings.EqualFold(u.Hostname(), "hooks.example") || u.Port() != "" && u.Port() != "443" || !strings.HasPrefix(cleaned, "/ok/") {
			t.Errorf("%s is allowed", u)
		}
		spec := v1alpha1.RolloutGateSpec{AfterCreate: []v1alpha1.Step{{Name: "hook", HTTP: &v1alpha1.HTTPStep{Endpoint: e.Endpoint}}}}
		if errs := CheckURLs(&allowed, spec, field.NewPath("spec")); len(errs) > 0 {
			t.Errorf("%s is allowed, but the gate's status would say: %v", u, errs)
		}
	})
}

// lexPromQL splits a query into its quoted strings, decoded, and all the rest.
func lexPromQL(query string) (rest string, quoted []string, ok bool) {
	for query != "" {
		c := query[0]
		switch query = query[1:]; c {
		case '#', '`':
			end := map[byte]string{'#': "\n", '`': "`"}[c]
			text, after, _ := strings.Cut(query, end)
			rest, query = rest+string(c)+text+end, after
		case '"', '\'':
			var text string
			for !strings.HasPrefix(query, string(c)) {
				r, _, tail, err := strconv.UnquoteChar(query, c)
				if err != nil || query[0] == '\n' {
					return "", nil, false
				}
				text, query = text+string(r), tail
			}
			rest, quoted, query = rest+string(c), append(quoted, text), query[1:]
		default:
			rest += string(c)
		}
	}
	return rest, quoted, true
}

// A value stays inside its string, and matches only itself.
func FuzzPromQL(f *testing.F) {
	addWithEachValue(f,
		`up{node="{{ .node.name }}", job='{{ .step.name }}'} == 1`,
		`up{a="\"", node =~ "{{ .node.name }}:.*"} # "`,
		"up{a=`\"`} # '\n or up{node='{{ .node.name }}'}",
		`up{node={{ .node.name }}}`,
		"up{node=`{{ .node.name }}`} # \"{{ .node.name }}\"",
		`up{node="\{{ .node.name }}"}`,
	)
	f.Fuzz(func(t *testing.T, template, value string) {
		if value = strings.ToValidUTF8(value, "?"); value == "" {
			return
		}
		lex := func(template, value string) (string, []string, bool) {
			query, err := expand(template, factsOf(value), forPromQL)
			rest, quoted, ok := lexPromQL(query)
			return rest, quoted, ok && err == nil
		}
		if want, _, valid := lex(template, "x"); valid {
			if got, _, ok := lex(template, value); !ok || got != want {
				t.Errorf("%q turns the query %s into %s", value, want, got)
			}
		}

		_, quoted, ok := lex(`up{a="{{ .node.name }}", b!='{{ .node.name }}', c=~"{{ .node.name }}", d !~ '{{ .node.name }}'}`, value)
		if !ok || len(quoted) != 4 || quoted[0] != value || quoted[1] != value {
			t.Fatalf("%q becomes %q", value, quoted)
		}
		for _, pattern := range quoted[2:] {
			compiled, err := regexp.Compile(pattern)
			if err != nil {
				t.Fatal(err)
			}
			if literal, whole := compiled.LiteralPrefix(); !strings.ContainsRune(value, '\uFFFD') && (!whole || literal != value) {
				t.Errorf("the pattern %q matches more than %q", pattern, value)
			}
		}
	})
}
