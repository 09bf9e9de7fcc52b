package process

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

const parentEnv = "PROCESS_TEST_PARENT"

// family is a program with a child, both deaf to polite signals. They keep their output open as long as they live.
func family(output *os.File) *exec.Cmd {
	cmd := exec.Command("/bin/sh", "-c", `trap '' INT TERM; sleep 120 & echo started; wait`)
	cmd.Stdout = output
	return cmd
}

// With parentEnv the test binary stands in for a lab: it starts a program and never stops it.
func TestMain(m *testing.M) {
	if os.Getenv(parentEnv) == "" {
		os.Exit(m.Run())
	}
	if err := Run(context.Background(), family(os.Stdout)); err != nil {
		os.Exit(1)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantAllGone starts a family, ends it, and waits for its pipe to close, which takes every member's exit.
func wantAllGone(t *testing.T, start func(output *os.File) (end func())) {
	t.Helper()
	reader, writer, err := os.Pipe()
	must(t, err)
	must(t, reader.SetReadDeadline(time.Now().Add(time.Minute)))
	end := start(writer)
	must(t, writer.Close())
	_, err = bufio.NewReader(reader).ReadString('\n')
	must(t, err)

	end()

	if _, err := io.ReadAll(reader); err != nil {
		t.Errorf("a process was left behind: %v", err)
	}
	must(t, reader.Close())
}

func TestNothingOutlivesTheParent(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			wantAllGone(t, func(output *os.File) func() {
				parent := exec.Command(os.Args[0])
				parent.Env, parent.Stdout = append(os.Environ(), parentEnv+"=1"), output
				must(t, parent.Start())
				return func() {
					must(t, parent.Process.Signal(signal))
					if parent.Wait() == nil {
						t.Error("the parent ended by itself")
					}
				}
			})
		})
	}
}

func TestKillReachesGrandchildren(t *testing.T) {
	wantAllGone(t, func(output *os.File) func() {
		p, err := start("family", family(output))
		must(t, err)
		return func() { must(t, p.Kill()) }
	})
}

func TestAProgramThatExitsIsNotWaitedFor(t *testing.T) {
	log := filepath.Join(t.TempDir(), "quitter.log")
	p, err := Start("quitter", log, "/bin/sh", "-c", "exit 3")
	must(t, err)
	var port Port
	must(t, ReservePorts(&port))

	err = p.WaitReady(t.Context(), http.DefaultClient, "http://"+port.Addr())
	if want := "quitter exited (exit status 3), see " + log; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestTheUsersKubeconfigIsHidden(t *testing.T) {
	t.Setenv("KUBECONFIG", "/home/user/production")
	if env := strings.Join(Environ(), "\n"); strings.Contains(env, "KUBECONFIG=") || !strings.Contains(env, "PATH=") {
		t.Error("want an environment with PATH and without KUBECONFIG")
	}
}

func TestNoPortIsGivenTwice(t *testing.T) {
	// Without reservations, 500 random choices among 12000 would collide about ten times.
	seen := map[Port]bool{}
	for range 500 {
		var port Port
		must(t, ReservePorts(&port))
		if seen[port] {
			t.Fatalf("port %d was given twice", port)
		}
		seen[port] = true
	}
}

func TestALockHasOneHolder(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	first, err := TryLock(path)
	must(t, err)
	if _, err := TryLock(path); !errors.Is(err, ErrLocked) {
		t.Errorf("got %v while the lock is held, want ErrLocked", err)
	}
	must(t, first.Close())
	second, err := TryLock(path)
	must(t, err)
	must(t, second.Close())
}
