package programs

import (
	"errors"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func emptyCache(t *testing.T) *Cache {
	t.Helper()
	t.Setenv(CacheEnv, t.TempDir())
	cache, err := NewCache(log.New(io.Discard, "", 0))
	if err != nil {
		t.Fatal(err)
	}
	return cache
}

func TestKubebuilderAssetsComeFirst(t *testing.T) {
	etcd := filepath.Join(t.TempDir(), "etcd")
	if err := os.WriteFile(etcd, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv(BuildEnv, "")
	t.Setenv("KUBEBUILDER_ASSETS", filepath.Dir(etcd))
	if got, err := emptyCache(t).Kubernetes(t.Context(), Etcd); got != etcd || err != nil {
		t.Errorf("got %s, %v; want %s", got, err, etcd)
	}
}

func TestAnInterruptedInstallIsRedoneAndAFinishedOneIsNot(t *testing.T) {
	cache := emptyCache(t)
	interrupted := errors.New("interrupted")
	if _, err := cache.once(t.Context(), "entry", func(dir string) error {
		return errors.Join(os.WriteFile(filepath.Join(dir, "half"), nil, 0o600), interrupted)
	}); !errors.Is(err, interrupted) {
		t.Fatalf("got %v, want the interruption", err)
	}
	fills := 0
	for range 2 {
		dir, err := cache.once(t.Context(), "entry", func(string) error { fills++; return nil })
		if err != nil || exists(filepath.Join(dir, "half")) {
			t.Fatalf("got %v, or the interrupted install's file is still there", err)
		}
	}
	if fills != 1 {
		t.Errorf("filled %d times, want once", fills)
	}
}

func TestAManagerThatCannotBeBoundToLoopbackIsRefused(t *testing.T) {
	if got, err := listenOnLoopback("webhook.Options{Port: p}"); err != nil || got != `webhook.Options{Host: "127.0.0.1",Port: p}` {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := listenOnLoopback("setup.WebhookServer(p)"); err == nil {
		t.Error("a main.go without webhook.Options was accepted")
	}
}

func TestBuiltProgramsKnowTheirVersion(t *testing.T) {
	flags, err := versionFlags("v1.36.3")
	for _, want := range []string{"gitVersion=v1.36.3", "gitMajor=1 ", "gitMinor=36 "} {
		if err != nil || !strings.Contains(flags, "-X k8s.io/component-base/version."+want) {
			t.Errorf("got %q, %v; want %s", flags, err, want)
		}
	}
}
