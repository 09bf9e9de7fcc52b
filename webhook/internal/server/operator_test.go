package server

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"k8s.io/component-base/logs"
)

func TestTheFlagsOfTheClusterAPIOperatorAreTaken(t *testing.T) {
	o, flags := options{logs: logs.NewOptions()}, pflag.NewFlagSet("", pflag.ContinueOnError)
	o.addFlags(flags)
	if err := flags.Parse(strings.Fields(`--cluster-concurrency=2 --max-concurrent-reconciles=3 --namespace=fleet --health-addr=:1
		--leader-elect=true --leader-election-id=capi/gate --leader-elect-lease-duration=60s --leader-elect-renew-deadline=40s
		--leader-elect-retry-period=5s --metrics-bind-addr=:2 --webhook-host=localhost --webhook-port=3 --webhook-cert-dir=/tls
		--sync-period=600s --profiler-address=:4 --v=2 --feature-gates=ClusterTopology=true,MachinePool=false`)); err != nil {
		t.Fatal(err)
	}
	m := o.manager
	m.LeaderElectionNamespace, m.LeaderElectionID = o.lease()
	got := fmt.Sprintln(o.concurrency, o.capi.DiagnosticsAddress, m.LeaderElectionNamespace, m.LeaderElectionID,
		m.LeaseDuration, m.RenewDeadline, m.RetryPeriod, m.Cache.SyncPeriod, m.PprofBindAddress)
	if want := "3 :2 capi gate 1m0s 40s 5s 10m0s :4\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
