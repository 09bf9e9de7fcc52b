package e2e

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/yaml"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab"
)

// printed is a check that the plugin succeeds and prints each part, wherever it breaks its lines.
func (s *story) printed(args string, parts ...string) func(context.Context) error {
	return func(context.Context) error { return hasPrinted(s.plugin(strings.Fields(args)...), parts...) }
}

func hasPrinted(output lab.Output, parts ...string) error {
	text := strings.Join(strings.Fields(output.Stdout+output.Stderr), " ")
	for _, part := range parts {
		if output.ExitCode != 0 || !strings.Contains(text, part) {
			return fmt.Errorf("want %q, but the plugin exited with %d after\n%s%s", part, output.ExitCode, output.Stdout, output.Stderr)
		}
	}
	return nil
}

// wantPrinted runs the plugin once, and logs what a person would see.
func (s *story) wantPrinted(args string, parts ...string) lab.Output {
	s.t.Helper()
	output := s.plugin(strings.Fields(args)...)
	s.must(hasPrinted(output, parts...))
	s.t.Logf("$ kubectl rollout-gate %s\n%s%s", args, output.Stdout, output.Stderr)
	return output
}

// wantScreen waits until status shows each part, and checks that it suits a pipe and a narrow terminal.
func (s *story) wantScreen(parts ...string) {
	s.t.Helper()
	s.eventually(fmt.Sprintf("status shows %q", parts), s.printed("status prod", parts...))
	for line := range strings.SplitSeq(s.wantPrinted("status prod", "Cluster").Stdout, "\n") {
		if utf8.RuneCountInString(line) > 100 || strings.Contains(line, "\x1b") {
			s.t.Errorf("too wide, or coloured: %q", line)
		}
	}
}

// statusDocument is part of the JSON as a script would declare it, apart from the plugin's own types.
type statusDocument struct {
	Server   struct{ State string }
	Clusters []struct {
		Owners []struct {
			Name, Phase    string
			Serving, Floor int
			Machines       []struct {
				Name, State string
				Step        struct{ Name string }
			}
		}
		Advice []struct{ Command []string }
	}
}

func (s *story) statusAs(format string) (document statusDocument) {
	s.t.Helper()
	output := s.plugin("status", "prod", "-o", format)
	s.must(equal("the error", output.Stderr, ""))
	s.must(equal("that it is JSON", strings.HasPrefix(output.Stdout, "{"), format == "json"))
	s.must(yaml.Unmarshal([]byte(output.Stdout), &document))
	return document
}

// followAdvice waits until status advises a command, and runs it word for word with the operator's role, and with a reason.
func (s *story) followAdvice(verb, machine string) {
	s.t.Helper()
	var command []string
	s.eventually("status advises to "+verb+" "+machine, func(context.Context) error {
		advice := s.statusAs("json").Clusters[0].Advice
		for _, a := range advice {
			if command = a.Command; strings.HasPrefix(strings.Join(command, " "), "kubectl rollout-gate "+verb+" "+machine+" ") {
				return nil
			}
		}
		return fmt.Errorf("it advises %v", advice)
	})
	kubectl, err := s.at.kubectl()
	s.must(err)
	operator := s.userWithRole("advised-"+rand.String(5), "rollout-gate-operator", false)
	s.waitKubectl(operator, "auth can-i patch machines.cluster.x-k8s.io", 0, "yes")
	output, err := kubectl.As(operator).Run(s.t.Context(), append(command[1:], "--reason", "as advised")...)
	s.must(err)
	s.t.Logf("$ %s\n%s%s", strings.Join(command, " "), output.Stdout, output.Stderr)
	s.must(hasPrinted(output, machine))
}

// userWho returns the kubeconfig of a user with these rights in the story's namespace.
func (s *story) userWho(name string, rules ...rbacv1.PolicyRule) string {
	s.t.Helper()
	meta := metav1.ObjectMeta{Namespace: s.cluster.Namespace, Name: name}
	s.must(s.client.Create(s.t.Context(), &rbacv1.Role{ObjectMeta: meta, Rules: rules}))
	s.must(s.client.Create(s.t.Context(), &rbacv1.RoleBinding{
		ObjectMeta: meta,
		RoleRef:    rbacv1.RoleRef{Kind: "Role", Name: name},
		Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: meta.Namespace, Name: name}},
	}))
	kubeconfig, err := s.at.lab.NewUser(s.t.Context(), meta.Namespace, name)
	s.must(err)
	return kubeconfig
}

func mayRead(groups ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: groups, Resources: []string{"*"}, Verbs: []string{"get", "list"}}
}

// generationLabels has, by Machine, the labels that tell its generation. It leaves out deleting Machines.
func (s *story) generationLabels() map[string]string {
	s.t.Helper()
	labels := map[string]string{}
	for _, machines := range s.livingMachines() {
		for _, m := range machines {
			for _, key := range generationKeys {
				labels[m.Name] = strings.TrimSpace(labels[m.Name] + " " + m.Labels[key])
			}
		}
	}
	return labels
}

var generationKeys = []string{v1alpha1.GenerationLabel, v1alpha1.NodeGenerationLabel, v1alpha1.PlacementGroupLabel, v1alpha1.NodeVersionLabel}
