package cmd

import (
	"slices"
)

// advised returns the words of a command of ours that reaches the same management cluster.
func (p *plugin) advised(namespace string, words ...string) []string {
	return slices.Concat([]string{"kubectl", "rollout-gate"}, words, []string{"-n", namespace}, p.targetFlags())
}

// targetFlags are the given flags that choose the management cluster. Credentials are never repeated.
func (p *plugin) targetFlags() []string {
	var flags []string
	add := func(name, value string) {
		if value != "" {
			flags = append(flags, name+"="+value)
		}
	}
	add("--kubeconfig", *p.flags.KubeConfig)
	add("--context", *p.flags.Context)
	add("--cluster", *p.flags.ClusterName)
	add("--server", *p.flags.APIServer)
	return flags
}
