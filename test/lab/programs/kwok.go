package programs

import (
	"context"
	"os"
	"path/filepath"
)

// Kwok returns the path of kwok, built from the module in test/kwok.
func (c *Cache) Kwok(ctx context.Context) (string, error) {
	module := filepath.Join(c.Checkout, "test", "kwok")
	pins, err := os.ReadFile(filepath.Join(module, "go.mod"))
	if err != nil {
		return "", err
	}
	dir, err := c.once(ctx, "kwok-"+digest(pins), func(dir string) error {
		c.progress.Printf("building kwok, which takes minutes the first time")
		_, err := c.run(ctx, "building kwok", module, "go", "build", "-buildvcs=false", "-o", filepath.Join(dir, "kwok"), "sigs.k8s.io/kwok/cmd/kwok")
		return err
	})
	return filepath.Join(dir, "kwok"), err
}
