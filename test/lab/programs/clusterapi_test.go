package programs

import (
	"strings"
	"testing"
)

func TestAVersionOfClusterAPIThatIsNotPinnedIsRefused(t *testing.T) {
	t.Setenv(ClusterAPIEnv, "v1.2")
	if _, err := emptyCache(t).ClusterAPI(t.Context()); err == nil || !strings.Contains(err.Error(), ClusterAPIEnv+` is "v1.2"`) {
		t.Errorf("got %v, want an error that names the variable", err)
	}
}
