package addonsync

import (
	"maps"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// memo is the result of a Cluster's last pass. A Cluster changes often, and most changes need no new pass.
type memo struct {
	inputs inputs
	// configMaps has the resourceVersion of each that was read, or "" if there was none to read.
	configMaps map[string]string
	due        time.Time
	problems   map[string]string
	// failures has the error of each copy that wasn't applied.
	failures map[copyKey]error
}

type copyKey struct{ addon, version string }

// memos has a memo for each Cluster with add-ons. The zero value is empty.
type memos struct {
	mu        sync.Mutex
	byCluster map[client.ObjectKey]memo
}

func (m *memos) get(cluster client.ObjectKey) memo {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.byCluster[cluster]
}

func (m *memos) all() map[client.ObjectKey]memo {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.byCluster)
}

func (m *memos) set(cluster client.ObjectKey, last memo) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byCluster == nil {
		m.byCluster = map[client.ObjectKey]memo{}
	}
	m.byCluster[cluster] = last
}

// expire makes a Cluster's next pass due by now.
func (m *memos) expire(cluster client.ObjectKey, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if last, ok := m.byCluster[cluster]; ok && last.due.After(now) {
		last.due = now
		m.byCluster[cluster] = last
	}
}

func (m *memos) forget(cluster client.ObjectKey) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.byCluster, cluster)
}
