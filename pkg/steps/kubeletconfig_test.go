package steps

import (
	"fmt"
	"net/http"
	"testing"
)

const configz = `{"kubeletconfig": {"maxPods": 110, "reservedMemory": [{"numaNode": 0, "limits": {"memory": "1Gi"}}],
	"syncFrequency": "1m0s", "clusterDNS": ["a", "b"], "failSwapOn": true,
	"evictionHard": {"memory.available": "100Mi", "nodefs.available": "10%"}, "featureGates": {"A": true}, "fromTheFuture": 1}}`

func TestKubeletConfigComparesASubset(t *testing.T) {
	for fields, want := range map[string]string{
		`maxPods: 110, kind: KubeletConfiguration`:     "True",
		`maxPods: 200, failSwapOn: false`:              "False k: failSwapOn is true, want false, and 1 more",
		`syncFrequency: 1m`:                            "True",
		`reservedMemory: [{limits: {memory: 1024Mi}}]`: `True`,
		`syncFrequency: 61s`:                           `False k: syncFrequency is "1m0s", want "61s"`,
		`evictionHard: {memory.available: 100Mi}`:      "True",
		`evictionHard: {memory.available: 1Gi}`:        `False k: evictionHard.memory.available is "100Mi", want "1Gi"`,
		`evictionSoft: {memory.available: 1Gi}`:        `False k: evictionSoft.memory.available isn't set, want "1Gi"`,
		`clusterDNS: [a, b]`:                           "True",
		`clusterDNS: [a]`:                              `False k: clusterDNS is ["a","b"], want ["a"]`,
		`readOnlyPort: 0, rotateCertificates: false`:   "True",
		`readOnlyPort: 10255`:                          "False k: readOnlyPort isn't set, want 10255",
		`readonlyPort: 0`:                              "False k: readonlyPort isn't set, want 0",
		`featureGates: {B: false}`:                     "False k: featureGates.B isn't set, want false",
		`fromTheFuture: 1`:                             "True",
	} {
		t.Run(fields, func(t *testing.T) {
			s := newScene(t, "afterCreate: [{name: k, kubeletConfig: {fields: {"+fields+"}}}]")
			s.apiServer(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, configz) })
			s.want(want)
		})
	}
}

func TestKubeletConfigFollowsTheLiveKubelet(t *testing.T) {
	s := newScene(t, "afterCreate: [{name: k, kubeletConfig: {fields: {maxPods: 200}}}]")
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{200, configz, "False k: maxPods is 110, want 200"},
		{503, "dial tcp: refused", "Unknown k: can't read the kubelet's configuration: the answer is 503 Service Unavailable"},
		{200, `{}`, "Unknown k: can't read the kubelet's configuration: the answer has no kubeletconfig"},
		{200, `{"kubeletconfig": {"maxPods": 200}}`, "True"},
		{200, configz, "False k: maxPods is 110, want 200"},
	} {
		calls := s.apiServer(answering(c.status, c.body))
		s.want(c.want)
		wantEqual(t, calls.last().RequestURI, "/api/v1/nodes/new/proxy/configz")
	}
}
