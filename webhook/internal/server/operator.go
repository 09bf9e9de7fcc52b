package server

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"
	cliflag "k8s.io/component-base/cli/flag"
)

// operatorAliases are the Operator's names for flags that the server has under another.
var operatorAliases = map[string]string{
	"max-concurrent-reconciles": "concurrency",
	"cluster-concurrency":       "concurrency",
	"metrics-bind-addr":         "diagnostics-address",
}

// addOperatorFlags adds the further flags that the Cluster API Operator gives a provider for its spec.manager.
// It comes after the flags that operatorAliases names.
func (o *options) addOperatorFlags(flags *pflag.FlagSet) {
	o.manager.Cache.SyncPeriod = flags.Duration("sync-period", 10*time.Hour, "How often every Cluster is looked at again, though nothing has changed.")
	o.manager.LeaseDuration = flags.Duration("leader-elect-lease-duration", 15*time.Second, "How long a replica waits before it takes over from a silent leader.")
	o.manager.RenewDeadline = flags.Duration("leader-elect-renew-deadline", 10*time.Second, "How long the leader tries to renew its lease before it exits.")
	o.manager.RetryPeriod = flags.Duration("leader-elect-retry-period", 2*time.Second, "How long a replica waits between two tries to get or renew the lease.")
	flags.StringVar(&o.leaseID, "leader-election-id", "", "The leader's Lease, as NAME or NAMESPACE/NAME. The default follows from --namespace and --watch-filter.")
	flags.StringVar(&o.manager.PprofBindAddress, "profiler-address", "", "The address at which to serve pprof with no authentication, such as localhost:6060.")
	flags.Var(cliflag.NewMapStringBool(new(map[string]bool)), "feature-gates", "Has no effect: the server has no feature gates.")
	for alias, name := range operatorAliases {
		flags.Var(flags.Lookup(name).Value, alias, fmt.Sprintf("The same as --%s.", name))
	}
}

// lease names the leader's Lease.
func (o *options) lease() (namespace, name string) {
	if namespace, name, both := strings.Cut(o.leaseID, "/"); both {
		return namespace, name
	}
	return cmp.Or(os.Getenv("POD_NAMESPACE"), "rollout-gate-system"), cmp.Or(o.leaseID, o.scope.LeaseName())
}
