// Package process runs the lab's programs so that none outlives the process that started it.
package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// stopGrace is how long a program may take to answer SIGTERM before it is killed. It is a Pod's default.
const stopGrace = 30 * time.Second

// Process is a running program, in a process group of its own.
type Process struct {
	name    string
	logPath string
	cmd     *exec.Cmd
	done    chan struct{}
	err     error
	// args and ready are what Again repeats.
	args  []string
	ready readiness
}

// Start runs a program in the background and appends its output to the file logPath.
func Start(name, logPath, program string, args ...string) (*Process, error) {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(program, args...)
	// CPU is what limits a lab, so trade some memory for it. A GOGC of the user's comes later and wins.
	cmd.Env = append([]string{"GOGC=200"}, Environ()...)
	cmd.Stdout, cmd.Stderr = log, log
	p, err := start(name, cmd)
	if err != nil {
		return nil, errors.Join(err, log.Close())
	}
	p.logPath, p.args = logPath, args
	return p, log.Close()
}

// Again starts an ended program as it was first started, and waits until it is ready if the first was waited for.
// The extra arguments hold for this run only. The result may be a running program even with an error.
func (p *Process) Again(ctx context.Context, extraArgs ...string) (*Process, error) {
	next, err := Start(p.name, p.logPath, p.cmd.Path, slices.Concat(p.args, extraArgs)...)
	if next == nil {
		return nil, err
	}
	next.args = p.args
	if p.ready.url != "" {
		err = errors.Join(err, next.WaitReady(ctx, p.ready.client, p.ready.url))
	}
	return next, err
}

// Run runs cmd to its end, or kills it and its children when ctx ends.
func Run(ctx context.Context, cmd *exec.Cmd) error {
	p, err := start(cmd.Path, cmd)
	if err != nil {
		return err
	}
	select {
	case <-p.done:
		return p.err
	case <-ctx.Done():
		return errors.Join(ctx.Err(), p.Kill())
	}
}

// start puts cmd into the process group of a guard: a shell that kills the group when its input
// closes. The kernel closes that pipe however we end, so this also covers SIGKILL, and unlike
// PR_SET_PDEATHSIG it reaches grandchildren and works on macOS.
func start(name string, cmd *exec.Cmd) (*Process, error) {
	guard := exec.Command("/bin/sh", "-c", "read -r _; kill -s KILL 0")
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := guard.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := guard.Start(); err != nil {
		return nil, fmt.Errorf("starting the guard of %s: %w", name, err)
	}
	release := func() {
		_ = lifeline.Close()
		_ = guard.Wait() // It always ends by its own SIGKILL.
	}

	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: guard.Process.Pid}
	cmd.WaitDelay = time.Second // A grandchild may hold the output pipe open.
	if err := cmd.Start(); err != nil {
		release()
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	p := &Process{name: name, cmd: cmd, done: make(chan struct{})}
	go func() {
		p.err = cmd.Wait()
		release()
		close(p.done)
	}()
	return p, nil
}

// Environ is our environment without what could point a program at a cluster of the user's.
func Environ() []string {
	var env []string
	for _, entry := range os.Environ() {
		if !strings.HasPrefix(entry, "KUBE") && !strings.HasPrefix(entry, "ETCD") {
			env = append(env, entry)
		}
	}
	return env
}

// Name is the name that the program was started under.
func (p *Process) Name() string { return p.name }

// PID is the program's process ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Exited returns nil while the program runs, and afterwards an error that names its log.
func (p *Process) Exited() error {
	select {
	case <-p.done:
		return fmt.Errorf("%s exited (%s), see %s", p.name, p.cmd.ProcessState, p.logPath)
	default:
		return nil
	}
}

// Stop asks the program to end, and kills it if it doesn't.
func (p *Process) Stop() error {
	if err := p.signal(syscall.SIGTERM); err != nil {
		return err
	}
	select {
	case <-p.done:
		return nil
	case <-time.After(stopGrace):
		return p.Kill()
	}
}

// Hang suspends the program, so that its connections stay open and get no answer, or lets it go on.
func (p *Process) Hang(hang bool) error {
	if hang {
		return p.signal(syscall.SIGSTOP)
	}
	return p.signal(syscall.SIGCONT)
}

// Kill ends the program at once, as a crash would.
func (p *Process) Kill() error {
	if err := p.signal(syscall.SIGKILL); err != nil {
		return err
	}
	<-p.done
	return nil
}

func (p *Process) signal(sig syscall.Signal) error {
	if err := p.cmd.Process.Signal(sig); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("signalling %s: %w", p.name, err)
	}
	return nil
}
