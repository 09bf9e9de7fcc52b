package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/rollout-gate/rollout-gate/test/lab/controlplane"
	"github.com/rollout-gate/rollout-gate/test/lab/process"
)

const (
	serverName           = "rollout-gate-webhook"
	serverNamespace      = "rollout-gate-system"
	serverServiceAccount = "rollout-gate"
)

var errNotOurs = errors.New("another process runs this lab's server: start the lab with -bare to let the tests run their own")

// Server is rollout-gate's server, as a process under the ServiceAccount that the manifests ship.
type Server struct {
	// LogPath is the file that all of its runs append to.
	LogPath string
	// DiagnosticsAddr is the host:port of its metrics.
	DiagnosticsAddr string

	program   string
	args      []string
	readyURL  string
	logOffset int64     // An attached lab's log also has what earlier servers wrote.
	ownership io.Closer // nil if another process runs the server

	mu      sync.Mutex
	running *process.Process
}

// Install builds the server, applies manifests/ and starts the server. The extra arguments hold for every run.
// In an attached lab that already has a server it returns that one, which can't be stopped from here.
func (l *Lab) Install(ctx context.Context, extraArgs ...string) (*Server, error) {
	if l.server != nil {
		return nil, errors.New("the server is already installed")
	}
	s := &Server{LogPath: filepath.Join(l.Dir, serverName+".log")}
	if info, err := os.Stat(s.LogPath); err == nil {
		s.logOffset = info.Size()
	}
	var err error
	s.ownership, err = process.TryLock(filepath.Join(l.Dir, serverName+".lock"))
	if errors.Is(err, process.ErrLocked) {
		l.progress.Print("using the server that already runs in this lab, which may be older than the checkout")
		l.server = s
		return s, nil
	}
	if err != nil {
		return nil, err
	}
	if err = l.install(ctx, s); err == nil {
		s.args = append(s.args, extraArgs...)
		err = s.Start(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, s.close())
	}
	l.progress.Print("rollout-gate is up")
	l.server = s
	return s, nil
}

func (l *Lab) install(ctx context.Context, s *Server) error {
	var webhook process.Port
	if err := process.ReservePorts(&webhook); err != nil {
		return err
	}
	cert, err := controlplane.NewCertificate(filepath.Join(l.Dir, "pki", serverName))
	if err != nil {
		return err
	}
	objects, err := render(filepath.Join(l.programs.Checkout, "manifests"))
	if err != nil {
		return err
	}
	if err := l.apply(ctx, localize(objects, webhook, cert.PEM)); err != nil {
		return err
	}
	return l.prepare(ctx, s, webhook, cert.Dir)
}

// prepare builds the server, and gives it the flags that it needs outside a Pod.
func (l *Lab) prepare(ctx context.Context, s *Server, webhook process.Port, certDir string) (err error) {
	if s.program, err = l.programs.Build(ctx, ".", "./webhook/"+serverName); err != nil {
		return err
	}
	var health, diagnostics process.Port
	if err := process.ReservePorts(&health, &diagnostics); err != nil {
		return err
	}
	kubeconfig, err := l.KubeconfigFor(ctx, serverNamespace, serverServiceAccount)
	if err != nil {
		return err
	}
	s.DiagnosticsAddr, s.readyURL = diagnostics.Addr(), "http://"+health.Addr()+"/readyz"
	s.args = []string{
		"--kubeconfig=" + kubeconfig,
		"--webhook-host=" + process.Loopback,
		"--webhook-port=" + webhook.String(),
		"--webhook-cert-dir=" + certDir,
		"--health-addr=" + health.Addr(),
		"--diagnostics-address=" + diagnostics.Addr(),
	}
	return nil
}

// Start runs the stopped server again and waits until it is ready. The extra arguments hold for this run only.
func (s *Server) Start(ctx context.Context, extraArgs ...string) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ownership == nil {
		return errNotOurs
	}
	if s.running != nil {
		return errors.New("the server is already running")
	}
	if s.running, err = process.Start(serverName, s.LogPath, s.program, slices.Concat(s.args, extraArgs)...); err != nil {
		return err
	}
	return s.running.WaitReady(ctx, http.DefaultClient, s.readyURL)
}

// Stop shuts the server down in good order. Its webhook configurations stay.
func (s *Server) Stop() error { return s.end((*process.Process).Stop) }

// Kill ends the server as a crash would.
func (s *Server) Kill() error { return s.end((*process.Process).Kill) }

// Restart stops the server if it runs, and starts it with the extra arguments.
func (s *Server) Restart(ctx context.Context, extraArgs ...string) error {
	if err := s.Stop(); err != nil {
		return err
	}
	return s.Start(ctx, extraArgs...)
}

func (s *Server) end(how func(*process.Process) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ownership == nil {
		return errNotOurs
	}
	p := s.running
	if p == nil {
		return nil
	}
	s.running = nil
	// A server that had crashed must not pass for one that was stopped.
	if err := p.Exited(); err != nil {
		return err
	}
	return how(p)
}

func (s *Server) crashed() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running == nil {
		return nil
	}
	return s.running.Exited()
}

func (s *Server) close() error {
	if s.ownership == nil {
		return nil
	}
	return errors.Join(s.Kill(), s.ownership.Close())
}

// Forbidden returns the lines of the server's log that show a permission missing from its RBAC.
func (s *Server) Forbidden() ([]string, error) {
	log, err := os.ReadFile(s.LogPath)
	if err != nil {
		return nil, fmt.Errorf("reading the server's log: %w", err)
	}
	return forbiddenLines(string(log[min(s.logOffset, int64(len(log))):])), nil
}

// missingPermission matches the refusals of RBAC and of OwnerReferencesPermissionEnforcement. Other
// things are "forbidden" too, such as a webhook's denial or a write to a namespace that is deleting.
var missingPermission = regexp.MustCompile(`forbidden: (User .* cannot .*|cannot set (blockOwnerDeletion|an ownerRef).*)`)

// forbiddenLines keeps the first line for each distinct refusal.
func forbiddenLines(log string) []string {
	var lines []string
	seen := map[string]bool{}
	for line := range strings.Lines(log) {
		refusal, _, _ := strings.Cut(missingPermission.FindString(line), " in the namespace")
		if refusal != "" && !seen[refusal] {
			seen[refusal] = true
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return lines
}
