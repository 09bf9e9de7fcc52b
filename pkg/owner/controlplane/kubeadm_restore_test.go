package controlplane

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/yaml"
)

func TestAKubeadmConfigurationIsRebuiltFromTheMachines(t *testing.T) {
	const (
		oldArgs = `nodeRegistration: {kubeletExtraArgs: [{name: max-pods, value: "110"}]}`
		newArgs = `nodeRegistration: {kubeletExtraArgs: [{name: max-pods, value: "1"}]}`
		// added is what Cluster API gives each Machine.
		added   = `clusterConfiguration: {controlPlaneEndpoint: "lb:6443", featureGates: {ControlPlaneKubeletLocalMode: true}}`
		founder = added + `, initConfiguration: {` + oldArgs + `}`
		joiner  = added + `, joinConfiguration: {controlPlane: {}, discovery: {bootstrapToken: {token: abc.def}}, ` + oldArgs + `}`
		before  = `initConfiguration: {` + oldArgs + `}, joinConfiguration: {` + oldArgs + `}`
		after   = `initConfiguration: {` + newArgs + `}, joinConfiguration: {` + newArgs + `}`
		dns     = `, clusterConfiguration: {dns: {imageTag: v1.12.0}}`
	)
	for name, c := range map[string]struct {
		present, want      string
		made               []string
		mixed, joinUnknown bool
	}{
		"nothing was changed":           {present: before, made: []string{founder, joiner, joiner}, want: before},
		"from the founder and a joiner": {present: after, made: []string{founder, joiner}, want: before},
		"from joiners alone":            {present: after, made: []string{joiner, joiner}, want: before},
		"from the founder alone":        {present: after, made: []string{founder}, want: before},
		"a command was added":           {present: before + `, preKubeadmCommands: [reboot]`, made: []string{joiner}, want: before},
		"a file was removed":            {present: before, made: []string{joiner + `, files: [{path: /a}]`}, want: before + `, files: [{path: /a}]`},
		"the founder had nothing":       {present: `preKubeadmCommands: [reboot]`, made: []string{``}, want: ``},
		"CoreDNS is updated in place":   {present: after + dns, made: []string{joiner}, want: before + dns},
		"an earlier release's default":  {present: before, made: []string{joiner + `, format: cloud-config`}, want: before},
		"a gate that was turned off": {
			present: before + `, clusterConfiguration: {featureGates: {ControlPlaneKubeletLocalMode: false}}`, made: []string{joiner},
			want: before + `, clusterConfiguration: {featureGates: {ControlPlaneKubeletLocalMode: true}}`,
		},
		"the founder can't tell of a joinConfiguration of its own": {
			present: `initConfiguration: {` + newArgs + `}, joinConfiguration: {nodeRegistration: {name: other}}`, made: []string{founder},
			want: `initConfiguration: {` + oldArgs + `}, joinConfiguration: {nodeRegistration: {name: other}}`, joinUnknown: true,
		},
		"nor of a change to only that": {
			present: `initConfiguration: {` + oldArgs + `}, joinConfiguration: {` + newArgs + `}`, made: []string{founder},
			want: `initConfiguration: {` + oldArgs + `}, joinConfiguration: {` + newArgs + `}`, joinUnknown: true,
		},
		"the Machines differ": {present: after, made: []string{joiner, joiner + `, preKubeadmCommands: [reboot]`}, want: before, mixed: true},
	} {
		t.Run(name, func(t *testing.T) {
			parse := func(text string) (spec bootstrapv1.KubeadmConfigSpec) {
				if err := yaml.UnmarshalStrict([]byte("{"+text+"}"), &spec); err != nil {
					t.Fatal(err)
				}
				return spec
			}
			var made []bootstrapv1.KubeadmConfigSpec
			for _, text := range c.made {
				made = append(made, parse(text))
			}
			got, agreed, joinKnown := restoreConfig(parse(c.present), made)
			if diff := cmp.Diff(parse(c.want), got); diff != "" || agreed == c.mixed || joinKnown == c.joinUnknown {
				t.Errorf("agreed is %t and joinKnown is %t (-want +got):\n%s", agreed, joinKnown, diff)
			}
		})
	}
}
