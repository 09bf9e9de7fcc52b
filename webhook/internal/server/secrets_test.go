package server

import (
	"strings"
	"testing"

	"k8s.io/klog/v2"
)

func TestARefusedURLIsNotRepeated(t *testing.T) {
	cmd := NewCommand()
	cmd.SetArgs([]string{"--allow-url=https://me:hunter2@example.com"})
	if err := cmd.Execute(); err == nil || !strings.HasPrefix(err.Error(), "--allow-url ") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestNoLevelLogsTheBodiesOfRequests(t *testing.T) {
	cmd := NewCommand()
	cmd.SetArgs([]string{"-v=10", "--kubeconfig=" + t.TempDir() + "/missing"})
	if err := cmd.Execute(); err == nil || !strings.Contains(err.Error(), "finding the management cluster") {
		t.Fatalf("got %v", err)
	}
	if klog.V(8).Enabled() || !klog.V(7).Enabled() {
		t.Error("-v=10 doesn't count as 7")
	}
}
