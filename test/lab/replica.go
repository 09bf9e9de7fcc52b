package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rollout-gate/rollout-gate/test/lab/process"
)

// Replica is a further process of the installed server, with ports and a log of its own.
// No webhook reaches it until Balance or Shard has said so.
type Replica struct {
	*Server
	// Port is that of its webhooks.
	Port process.Port

	stopTending context.CancelFunc
	tending     sync.WaitGroup
}

// AddReplica starts a replica. The extra arguments hold for every run. The caller must close it.
func (l *Lab) AddReplica(ctx context.Context, name string, extraArgs ...string) (*Replica, error) {
	if l.server == nil || l.server.ownership == nil {
		return nil, errors.New("a replica needs a server that this process has installed")
	}
	r := &Replica{}
	var health, diagnostics process.Port
	if err := process.ReservePorts(&r.Port, &health, &diagnostics); err != nil {
		return nil, err
	}
	r.Server = &Server{
		LogPath: filepath.Join(l.Dir, name+".log"), DiagnosticsAddr: diagnostics.Addr(),
		program: l.server.program, readyURL: "http://" + health.Addr() + "/readyz", ownership: io.NopCloser(nil),
		args: slices.Concat(l.server.args, extraArgs, []string{
			"--webhook-port=" + r.Port.String(), "--health-addr=" + health.Addr(), "--diagnostics-address=" + diagnostics.Addr(), OpenMetrics,
		}),
	}
	if err := r.Start(ctx); err != nil {
		return nil, errors.Join(err, r.close())
	}
	var life context.Context
	life, r.stopTending = context.WithCancel(context.WithoutCancel(ctx))
	r.tending.Go(func() { r.tend(life) })
	return r, nil
}

// tend restarts a leader that has ended because it couldn't renew its lease, as a kubelet would.
// That is no crash, and a busy machine can cause it.
func (r *Replica) tend(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		r.mu.Lock()
		if r.running != nil && r.running.Exited() != nil && r.lostItsLease() {
			if next, _ := r.running.Again(ctx); next != nil { // Close reports one that fails to start.
				r.running = next
			}
		}
		r.mu.Unlock()
	}
}

func (r *Replica) lostItsLease() bool {
	log, err := os.ReadFile(r.LogPath)
	return err == nil && strings.HasSuffix(strings.TrimSpace(string(log)), "leader election lost")
}

// Leads returns nil if the replica holds its lease.
func (r *Replica) Leads(ctx context.Context) error {
	metrics, err := Scrape(ctx, r.DiagnosticsAddr)
	if err == nil && metrics.Sum("leader_election_master_status") == 0 {
		err = fmt.Errorf("it doesn't lead, see %s", r.LogPath)
	}
	return err
}

// Close ends the replica, and reports whether it had crashed or lacked a permission.
func (r *Replica) Close() error {
	r.stopTending()
	r.tending.Wait()
	lines, err := r.Forbidden()
	if len(lines) > 0 {
		err = fmt.Errorf("%s shows missing permissions:\n%s", r.LogPath, strings.Join(lines, "\n"))
	}
	return errors.Join(err, r.close())
}
