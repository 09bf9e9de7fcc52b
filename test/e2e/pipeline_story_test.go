package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/creack/pty"
	"sigs.k8s.io/yaml"

	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
	"github.com/rollout-gate/rollout-gate/test/lab/process"
)

// wantReplacedOnceWaited runs wait right after a change, and checks that it ended no sooner than these Machines did.
func (s *story) wantReplacedOnceWaited(change func(), owners ...owner) {
	s.t.Helper()
	before := s.livingMachines()
	change()
	s.wantPrinted("wait prod --timeout "+(2**patience).String(), "cluster/prod is rolled out")
	for _, o := range owners {
		machines := o.machines()
		withNode := machines.Where(func(m *fixture.Machine) bool { return m.Status.NodeRef.IsDefined() })
		if len(withNode) == 0 || slices.ContainsFunc(before[o.Name].Names(), func(name string) bool { return slices.Contains(machines.Names(), name) }) {
			s.t.Fatalf("wait ended while %s has %v; before the change it had %v", o.Name, machines.Names(), before[o.Name].Names())
		}
	}
}

func (s *story) wantExit(args string, code int, part string) {
	s.t.Helper()
	output := s.plugin(strings.Fields(args)...)
	s.t.Logf("$ kubectl rollout-gate %s\n%s%s", args, output.Stdout, output.Stderr)
	if output.ExitCode != code || !strings.Contains(output.Stderr, part) {
		s.t.Fatalf("it exited with %d, want %d and %q", output.ExitCode, code, part)
	}
}

// waitHistory waits until history tells an owner's rollouts as the pattern does, each as
// "GENERATION VERSION [CAUSES] OUTCOME [STEPS THAT HELD IT] [OVERRIDES];".
func (o owner) waitHistory(pattern string) {
	o.s.t.Helper()
	o.s.eventually(fmt.Sprintf("the history of %s is %s", o.Name, pattern), func(context.Context) error {
		var document struct {
			Owners []struct {
				Rollouts []struct {
					Generation       int
					Version, Outcome string
					Causes           []string
					Holds            []struct {
						Step    string
						Seconds int
					}
					Overrides []struct{ Machine, Reason string }
				}
			}
		}
		output := o.s.plugin("history", "prod", o.Name, "-o", "json")
		if err := errors.Join(hasPrinted(output, "HistoryReport"), yaml.Unmarshal([]byte(output.Stdout), &document)); err != nil {
			return err
		}
		var told string
		for _, r := range document.Owners[0].Rollouts {
			var steps []string
			for _, hold := range r.Holds {
				if hold.Step != "" && hold.Seconds > 0 {
					steps = append(steps, hold.Step)
				}
			}
			told += fmt.Sprintf("%d %s %v %s %v %v;", r.Generation, r.Version, r.Causes, r.Outcome, steps, r.Overrides)
		}
		if !regexp.MustCompile("^" + pattern + "$").MatchString(told) {
			return fmt.Errorf("it is %s", told)
		}
		return nil
	})
}

// transcript is what a running command has printed so far.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// shows is a check that a text has each part, wherever it breaks its lines.
func shows(text func() string, parts ...string) func(context.Context) error {
	return func(context.Context) error {
		shown := text()
		for _, part := range parts {
			if !strings.Contains(strings.Join(strings.Fields(shown), " "), part) {
				return fmt.Errorf("no %q in\n%s", part, shown)
			}
		}
		return nil
	}
}

// pluginCommand is kubectl with the plugin, not yet started, in the story's namespace.
func (s *story) pluginCommand(args ...string) *exec.Cmd {
	s.t.Helper()
	kubectl, err := s.at.kubectl()
	s.must(err)
	cmd := exec.Command(filepath.Join(kubectl.BinDir, "kubectl"), slices.Concat([]string{"rollout-gate"}, args, []string{"-n", s.cluster.Namespace})...)
	cmd.Env = append(slices.DeleteFunc(process.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "NO_COLOR=") }),
		"KUBECONFIG="+s.at.lab.Kubeconfig, "KUBECACHEDIR="+s.t.TempDir(), "KUBERC=off", "TERM=xterm", "PATH="+kubectl.BinDir)
	return cmd
}

// intoPipe runs the plugin until the story ends.
func (s *story) intoPipe(args ...string) *transcript {
	cmd, output := s.pluginCommand(args...), &transcript{}
	cmd.Stdout, cmd.Stderr = output, output
	var running sync.WaitGroup
	running.Go(func() { fmt.Fprintln(output, "it ended:", process.Run(s.t.Context(), cmd)) })
	s.t.Cleanup(running.Wait)
	return output
}

// console is the plugin on a pseudo-terminal.
type console struct {
	transcript
	terminal *os.File
	cmd      *exec.Cmd
	// ended is closed once the plugin has exited and all its output is read.
	ended chan struct{}
}

func (s *story) onTerminal(cmd *exec.Cmd) *console {
	s.t.Helper()
	c := &console{cmd: cmd, ended: make(chan struct{})}
	var err error
	c.terminal, err = pty.StartWithSize(c.cmd, &pty.Winsize{Rows: 40, Cols: 120})
	s.must(err)
	go func() {
		defer close(c.ended)
		_, _ = io.Copy(c, c.terminal) // Linux ends it with EIO.
		_ = c.cmd.Wait()              // The story looks at ProcessState.
	}()
	s.t.Cleanup(func() {
		_ = c.cmd.Process.Kill()
		<-c.ended
		c.terminal.Close()
	})
	return c
}

func (c *console) hasEnded(context.Context) error {
	select {
	case <-c.ended:
		return nil
	default:
		return errors.New("it still runs")
	}
}

var escapeSequence = regexp.MustCompile("\x1b\\[[?0-9]*[A-Za-z]|\r")

// screen is the last whole frame, without its colours.
func (c *console) screen() string {
	text := c.String()
	text = text[:max(strings.LastIndex(text, "\x1b[J"), 0)]
	return escapeSequence.ReplaceAllString(text[max(strings.LastIndex(text, "\x1b[H"), 0):], "")
}

// cable is a proxy in front of the lab's API server that can be pulled out. It then accepts connections
// and closes them, as a load balancer with no backend does.
type cable struct {
	url string

	mu     sync.Mutex
	pulled bool
	open   []net.Conn
}

func (s *story) newCable() *cable {
	s.t.Helper()
	server, err := url.Parse(s.at.lab.Config.Host)
	s.must(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.must(err)
	c := &cable{url: "https://" + listener.Addr().String()}
	s.t.Cleanup(func() {
		listener.Close()
		c.pull(true)
	})
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			c.carry(near, server.Host)
		}
	}()
	return c
}

func (c *cable) carry(near net.Conn, address string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pulled {
		near.Close()
		return
	}
	far, err := net.Dial("tcp", address)
	if err != nil {
		near.Close()
		return
	}
	c.open = append(c.open, near, far)
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		to.Close()
	}
	go relay(near, far)
	go relay(far, near)
}

func (c *cable) pull(pulled bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.open {
		conn.Close()
	}
	c.pulled, c.open = pulled, nil
}
