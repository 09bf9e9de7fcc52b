// Package programs finds, installs or builds the programs that the lab runs.
package programs

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/rollout-gate/rollout-gate/test/lab/process"
)

// CacheEnv names the directory for the programs, if not the user's cache directory.
const CacheEnv = "ROLLOUT_GATE_LAB_CACHE"

// Cache keeps programs outside the checkout. Several labs may use it at once.
type Cache struct {
	// Checkout is the root of the repository.
	Checkout string
	dir      string
	progress *log.Logger
}

// NewCache opens the cache for the checkout that has the working directory.
func NewCache(progress *log.Logger) (*Cache, error) {
	checkout, err := findCheckout()
	if err != nil {
		return nil, err
	}
	dir := os.Getenv(CacheEnv)
	if dir == "" {
		if dir, err = os.UserCacheDir(); err != nil {
			return nil, fmt.Errorf("%w: set %s", err, CacheEnv)
		}
		dir = filepath.Join(dir, "rollout-gate-lab")
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	return &Cache{Checkout: checkout, dir: dir, progress: progress}, os.MkdirAll(dir, 0o750)
}

func findCheckout() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for !exists(filepath.Join(dir, "test", "lab", "programs")) {
		if dir == filepath.Dir(dir) {
			return "", errors.New("the lab must be started inside a checkout of rollout-gate")
		}
		dir = filepath.Dir(dir)
	}
	return dir, nil
}

// Build compiles the main package pkg of a module of the checkout, and returns the program's path.
// Go decides whether there is anything to do.
func (c *Cache) Build(ctx context.Context, module, pkg string) (string, error) {
	entry := "checkout-" + digest([]byte(c.Checkout))
	program := filepath.Join(c.dir, entry, filepath.Base(pkg))
	return program, c.locked(ctx, entry, func() error {
		_, err := c.run(ctx, "building "+filepath.Base(pkg), filepath.Join(c.Checkout, module), "go", "build", "-buildvcs=false", "-o", program, pkg)
		return err
	})
}

// once fills a directory of the cache unless an earlier call has finished doing so.
func (c *Cache) once(ctx context.Context, entry string, fill func(dir string) error) (string, error) {
	dir := filepath.Join(c.dir, entry)
	return dir, c.locked(ctx, entry, func() error {
		complete := filepath.Join(dir, ".complete")
		if exists(complete) {
			return nil
		}
		if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o750)); err != nil {
			return err
		}
		if err := fill(dir); err != nil {
			return err
		}
		return os.WriteFile(complete, nil, 0o600)
	})
}

func (c *Cache) locked(ctx context.Context, entry string, do func() error) error {
	for attempt := 0; ; attempt++ {
		lock, err := process.TryLock(filepath.Join(c.dir, entry+".lock"))
		if err == nil {
			return errors.Join(do(), lock.Close())
		}
		if !errors.Is(err, process.ErrLocked) {
			return err
		}
		if attempt == 0 {
			c.progress.Printf("waiting for another lab that prepares %s", entry)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(250 * time.Millisecond):
		}
	}
}

// run runs a command that may take minutes, says so while it does, and returns its output.
func (c *Cache) run(ctx context.Context, what, dir, program string, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &stdout, &stderr
	cmd.Env = append(os.Environ(), "GOWORK=off")
	result := make(chan error)
	go func() { result <- process.Run(ctx, cmd) }()

	began := time.Now()
	ticker := time.NewTicker(15 * time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			c.progress.Printf("still %s (%s; later runs use the cache)", what, time.Since(began).Round(time.Second))
		case err := <-result:
			if err != nil {
				return "", fmt.Errorf("%s: %w\n%s%s", what, err, &stdout, &stderr)
			}
			return strings.TrimSpace(stdout.String()), nil
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:6])
}
