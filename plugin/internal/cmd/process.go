package cmd

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// interruptGrace is how long a command has to tidy up after Ctrl-C.
const interruptGrace = 5 * time.Second

// Process runs the process's own command line until it ends or is interrupted, and returns its exit code.
func Process() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	env := ProcessEnvironment()
	done := make(chan int, 1)
	go func() { done <- Main(ctx, env, commandLine(os.Args)) }()
	select {
	case code := <-done:
		return code
	case <-ctx.Done():
		stop() // A second Ctrl-C ends it at once.
	}

	select {
	case code := <-done:
		return code
	case <-time.After(interruptGrace):
		// Reading stdin, discovery and credential plugins take no context.
		return int(conclude(ctx, ctx.Err(), env.ErrOut))
	}
}
