package cmd_test

import (
	"context"
	"strings"
	"sync"

	"k8s.io/cli-runtime/pkg/genericiooptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/plugin/internal/cmd"
)

// follower is a command that goes on while its test changes the world.
type follower struct {
	w      *world
	cancel context.CancelFunc

	mu      sync.Mutex
	changed *sync.Cond
	result  result
	ended   bool
}

type followerStream struct {
	f    *follower
	text *string
}

func (s followerStream) Write(p []byte) (int, error) {
	s.f.update(func() { *s.text += string(p) })
	return len(p), nil
}

func (w *world) follow(line string) *follower {
	ctx, cancel := context.WithCancel(w.t.Context())
	f := &follower{w: w, cancel: cancel}
	f.changed = sync.NewCond(&f.mu)
	env := w.environment(genericiooptions.IOStreams{Out: followerStream{f, &f.result.Stdout}, ErrOut: followerStream{f, &f.result.Stderr}})
	go func() {
		code := cmd.Main(ctx, env, strings.Fields(line))
		f.update(func() { f.result.Code, f.ended = code, true })
	}()
	w.t.Cleanup(func() { f.interrupt() })
	return f
}

func (f *follower) update(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	f.changed.Broadcast()
}

// await waits until the command has ended or what it has printed is as wanted.
func (f *follower) await(wanted func(result) bool) result {
	f.mu.Lock()
	defer f.mu.Unlock()
	for !f.ended && !wanted(f.result) {
		f.changed.Wait()
	}
	return f.result
}

// until waits for a text on either stream, wherever its lines are broken.
func (f *follower) until(text string) result {
	f.w.t.Helper()
	has := func(r result) bool {
		return strings.Contains(strings.Join(strings.Fields(r.Stdout+r.Stderr), " "), text)
	}
	got := f.await(has)
	if !has(got) {
		f.w.t.Fatalf("it ended without printing %q: %+v", text, got)
	}
	return got
}

func (f *follower) end() result { return f.await(func(result) bool { return false }) }

func (f *follower) interrupt() result {
	f.cancel()
	return f.end()
}

// rewrite changes an object of namespace fleet.
func rewrite[T client.Object](w *world, name string, object T, change func(T)) {
	w.t.Helper()
	change(get(w, name, object))
	w.must(w.admin.Update(w.t.Context(), object))
}
