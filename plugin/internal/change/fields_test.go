package change

import (
	"encoding/json"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestWhichFieldsOfATemplateAreShown(t *testing.T) {
	for _, c := range []struct {
		in             Place
		from, to, want string
	}{
		{InInfrastructure, `ami: {id: ami-1}, size: 2`, `ami: {id: ami-2}, size: 2`, "spec.ami.id: ami-1 → ami-2"},
		{InInfrastructure, `disks: [{size: 20}]`, `disks: [{size: 40}, {fast: true}]`, "spec.disks[0].size: 20 → 40; spec.disks[1].fast: unset → true"},
		{InInfrastructure, `spot: {}, zone: a`, `zone: ""`, `spec.spot: {} → unset; spec.zone: a → ""`},
		{InInfrastructure, `userData: hunter1`, `userData: hunter2`, "spec.userData (values not shown)"},
		{InInfrastructure, `rootPass: a`, `rootPass: b`, "spec.rootPass (values not shown)"},
		{InInfrastructure, ``, `os: {adminPassword: hunter2, kind: linux}`, "spec.os.adminPassword (values not shown); spec.os.kind: unset → linux"},
		{InInfrastructure, `vars: [{name: a, value: hunter1}]`, `vars: [{name: a, value: hunter2}]`, "spec.vars[0].value (values not shown)"},
		{InInfrastructure, `serverMetadata: {a: hunter1}`, `serverMetadata: {a: hunter2}`, "spec.serverMetadata.a (values not shown)"},
		{InInfrastructure, `image: "https://a/b"`, `image: "https://me:hunter2@a/b"`, "spec.image (values not shown)"},
		{InInfrastructure, `image: "https://a/b?sig=hunter1"`, `image: "https://a/b"`, "spec.image (values not shown)"},
		{InInfrastructure, `boot: "echo hunter1"`, `boot: {a: hunter2}`, "spec.boot (values not shown)"},
		{InBootstrap, `files: [{path: /a, content: hunter1}]`, `files: [{path: /a, content: hunter2}]`, "spec.files[0].content (values not shown)"},
		{InBootstrap, `users: [{name: hunter1}]`, `users: [{name: hunter2}, {name: hunter1}]`, "spec.users (values not shown)"},
	} {
		var from, to map[string]any
		if yaml.Unmarshal([]byte("spec: {"+c.from+"}"), &from) != nil || yaml.Unmarshal([]byte("spec: {"+c.to+"}"), &to) != nil {
			t.Fatalf("bad YAML in %+v", c)
		}
		fields := ofTemplates(c.in, from, to)
		var lines []string
		for _, f := range fields {
			lines = append(lines, f.String())
		}
		data, err := json.Marshal(fields)
		if got := strings.Join(lines, "; "); got != c.want || err != nil || strings.Contains(string(data), "hunter") {
			t.Errorf("got %s, want %s; as JSON: %s %v", got, c.want, data, err)
		}
	}
}
