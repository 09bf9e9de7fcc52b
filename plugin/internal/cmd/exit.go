package cmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/rollout-gate/rollout-gate/plugin/internal/terminal"
)

// exitCode means the same for every command. Scripts rely on it.
type exitCode int

const (
	exitOK exitCode = 0
	// exitError means that the command couldn't do its job.
	exitError exitCode = 1
	// exitUnmet means that it did, and the answer is no: a rollout is stalled, or a check fails.
	exitUnmet exitCode = 2
	// exitTimedOut means that --timeout ran out.
	exitTimedOut exitCode = 3
	// exitInterrupted is what shells give for Ctrl-C.
	exitInterrupted exitCode = 130
)

// exit ends a command with a code of its own. With no message, nothing is printed.
type exit struct {
	code    exitCode
	message string
}

func (e *exit) Error() string { return e.message }

// exitf returns an error that ends the command with a code, and with the usual line on stderr.
// It wraps no cause, so that a --timeout isn't explained as a request that got no answer.
func exitf(code exitCode, format string, args ...any) error {
	return &exit{code, fmt.Sprintf(format, args...)}
}

// conclude prints a command's error, if it has one, and returns its exit code.
func conclude(ctx context.Context, err error, stderr io.Writer) exitCode {
	if err == nil {
		return exitOK
	}
	code := exitError
	if ctx.Err() != nil {
		// Whatever was under way fails in its own words.
		code, err = exitInterrupted, errors.New("interrupted")
	} else if e, ok := errors.AsType[*exit](err); ok {
		if code = e.code; e.message == "" {
			return code
		}
	}
	// Some errors of cobra and client-go take several lines.
	fmt.Fprintln(stderr, "error:", terminal.Escape(oneLine(err.Error())))
	return code
}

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
