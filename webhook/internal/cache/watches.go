package cache

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
)

const (
	// catchUp is how long a new watch gets, at most, to deliver what happened while there was none.
	catchUp = 2 * time.Second
	// headStart allows for the API server's timeout starting before the watch is open here.
	headStart = time.Second
)

// watches knows whether each informer is being told of changes. One that has synced says so for
// good, also through the half minute for which it backs off after the API server has restarted.
type watches struct {
	mu    sync.RWMutex
	feeds []*feed
}

func (w *watches) newInformer(source toolscache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
	f := &feed{source: toolscache.ToListerWatcherWithContext(source)}
	observed := &toolscache.ListWatch{ListWithContextFunc: f.source.ListWithContext, WatchFuncWithContext: f.watch}
	f.informer = toolscache.NewSharedIndexInformer(observed, kind, resync, indexers)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.feeds = append(w.feeds, f)
	return f.informer
}

func (w *watches) allOpenAt(now time.Time) bool {
	w.mu.RLock()
	defer w.mu.RUnlock()
	for _, f := range w.feeds {
		if !f.openAt(now) {
			return false
		}
	}
	return true
}

// feed is the watches of one informer, which has one at a time.
type feed struct {
	source   toolscache.ListerWatcherWithContext
	informer toolscache.SharedIndexInformer
	// open is nil between watches.
	open atomic.Pointer[openWatch]
	// expired is when a watch last ran to its timeout, as each does after some minutes. One that ends sooner may have fallen behind.
	expired atomic.Pointer[time.Time]
}

type openWatch struct {
	watch.Interface
	feed *feed
	// caughtUp is from when it is trusted, and expires when the API server will end it.
	caughtUp, expires time.Time
	// fillsFrom is the informer's version before a watch that begins with every object, or nil for another watch.
	// The informer stays at that version until it has them all, which in a fleet takes longer than catchUp.
	fillsFrom *string
}

func (f *feed) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	opened, err := f.source.WatchWithContext(ctx, options)
	if err != nil {
		return nil, err
	}
	now, gap := time.Now(), catchUp
	if expired := f.expired.Swap(nil); expired != nil {
		gap = min(gap, now.Sub(*expired))
	}
	w := &openWatch{Interface: opened, feed: f, caughtUp: now.Add(gap)}
	if seconds := options.TimeoutSeconds; seconds != nil {
		w.expires = now.Add(time.Duration(*seconds)*time.Second - headStart)
	}
	if ptr.Deref(options.SendInitialEvents, false) {
		w.fillsFrom = new(f.informer.LastSyncResourceVersion())
	}
	f.open.Store(w)
	return w, nil
}

func (f *feed) openAt(now time.Time) bool {
	w := f.open.Load()
	return w != nil && f.informer.HasSynced() && !now.Before(w.caughtUp) && (w.fillsFrom == nil || *w.fillsFrom != f.informer.LastSyncResourceVersion())
}

// Stop is called by the informer however the watch has ended.
func (w *openWatch) Stop() {
	if now := time.Now(); w.feed.open.CompareAndSwap(w, nil) && !w.expires.IsZero() && now.After(w.expires) && now.Sub(w.expires) < headStart+catchUp {
		w.feed.expired.Store(&now)
	}
	w.Interface.Stop()
}
