package controlplane

import (
	"context"
	"fmt"
	"slices"

	"github.com/rollout-gate/rollout-gate/test/lab/process"
)

// Restart kills a program and starts it again, with extra arguments for that run, and waits until it is ready.
func (c *ControlPlane) Restart(ctx context.Context, name string, extraArgs ...string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	i, err := c.index(name)
	if err != nil {
		return err
	}
	// A program that had crashed must not pass for one that was restarted.
	if err := c.processes[i].Exited(); err != nil {
		return err
	}
	if err := c.processes[i].Kill(); err != nil {
		return err
	}
	next, err := c.processes[i].Again(ctx, extraArgs...)
	if next != nil {
		c.processes[i] = next
	}
	return err
}

// PID is a program's process ID, or 0 if there is none of that name.
func (c *ControlPlane) PID(name string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i, err := c.index(name); err == nil {
		return c.processes[i].PID()
	}
	return 0
}

// HangOne makes one program stop answering, or go on.
func (c *ControlPlane) HangOne(name string, hang bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	i, err := c.index(name)
	if err != nil {
		return err
	}
	return c.processes[i].Hang(hang)
}

func (c *ControlPlane) index(name string) (int, error) {
	i := slices.IndexFunc(c.processes, func(p *process.Process) bool { return p.Name() == name })
	if i < 0 {
		return 0, fmt.Errorf("the lab runs no program called %q", name)
	}
	return i, nil
}
