package kubeconfig_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rollout-gate/rollout-gate/internal/kubeconfig"
)

func TestABadAddressIsRefusedWithoutItsPassword(t *testing.T) {
	for cluster, want := range map[string]string{
		`server: "https://a.example", proxy-url: "socks5://me:hunter2@proxy"`: "",
		`server: "a.example:6443"`: "",
		`server: "https://a.example", proxy-url: "socks://me:hunter2@proxy"`: "proxy-url",
		`server: "https://a.example", proxy-url: "http://me:hunter2@pro xy"`: "proxy-url",
		`server: "https://me:hunter2@a.example:port"`:                        "server",
	} {
		_, err := kubeconfig.LoadInline(fmt.Appendf(nil, "apiVersion: v1\nkind: Config\nclusters: [{name: c, cluster: {%s}}]", cluster))
		if got := fmt.Sprint(err); (err == nil) != (want == "") || !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %v, want %q", cluster, err, want)
		}
	}
}
