package management

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// steadyAfter is how long a watch must last to count. client-go answers a connection
	// that is cut with a watch that ends at once, and no error.
	steadyAfter = time.Second
	// longestGap is how long after a watch has ended the next may take up where it did.
	longestGap = 2 * time.Second
	// silentAfter is how long there may be no watch before the connection is called lost.
	silentAfter = 8 * time.Second
	// mostRefusals in a row end a feed that has begun. An API server that has just started refuses
	// everyone for a moment, and a credential plugin renews a token only once it is refused.
	mostRefusals = 5
	// unservedRetry is how often to ask whether a kind has been installed since.
	unservedRetry = 30 * time.Second
)

// need says which failures a feed can do without.
type need int

const (
	required need = iota
	// ifServed is a kind that the management cluster may not have.
	ifServed
	// ifAllowed only adds a hint, so no failure counts.
	ifAllowed
)

type selection struct{ namespace, labels, fields string }

// feed keeps a store of one kind up to date with client-go's reflector. An informer would do that
// too, but doesn't tell when its connection is lost and when it is back.
type feed struct {
	cache.Store
	c        *Connection
	object   client.Object
	list     client.ObjectList
	selected selection
	need     need
	notify   func()

	mu sync.Mutex
	// begun is set by the first watch or failure.
	begun bool
	// listed is true between a list and the watch that follows it.
	listed bool
	// opened is when the open watch began, and heard when the store was last known to be current.
	opened, heard time.Time
	// failure is the last error since then.
	failure  error
	refusals int
	fatal    error
	// unserved is set while the management cluster doesn't have the kind.
	unserved error
}

func newFeed(c *Connection, object client.Object, list client.ObjectList, selected selection, need need, notify func()) *feed {
	return &feed{Store: cache.NewStore(cache.MetaNamespaceKeyFunc), c: c, object: object, list: list, selected: selected, need: need, notify: notify}
}

func (f *feed) run(ctx context.Context) {
	// The reflector would log each error, which the follower gets to show.
	ctx, stop := context.WithCancel(logr.NewContext(ctx, logr.Discard()))
	defer stop()
	failed := func(err error) error {
		if ctx.Err() == nil && f.failed(err) {
			stop()
		}
		return err
	}
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list, err := f.listAll(ctx, options)
			if err != nil {
				return nil, failed(err)
			}
			return list, nil
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			w, err := f.c.Watch(ctx, f.emptyList(), f.options(options))
			if err != nil {
				return nil, failed(err)
			}
			if !f.open() {
				w.Stop()
				return nil, apierrors.NewResourceExpired("list again")
			}
			return &closing{w, sync.OnceFunc(f.closed)}, nil
		},
	}
	// The default backs off to a minute, which is long to look at a screen.
	backoff := &wait.Backoff{Duration: 500 * time.Millisecond, Factor: 2, Jitter: 0.25, Steps: math.MaxInt, Cap: 4 * time.Second}
	cache.NewReflectorWithOptions(cache.ToListWatcherWithWatchListSemantics(source, f), f.object, f, cache.ReflectorOptions{Backoff: backoff}).RunWithContext(ctx)
}

// IsWatchListSemanticsUnSupported has the reflector list first. Only a list is bound by --request-timeout.
func (f *feed) IsWatchListSemanticsUnSupported() bool { return true }

func (f *feed) emptyList() client.ObjectList { return f.list.DeepCopyObject().(client.ObjectList) }

func (f *feed) options(raw metav1.ListOptions) *client.ListOptions {
	raw.LabelSelector, raw.FieldSelector = f.selected.labels, f.selected.fields
	return &client.ListOptions{Namespace: f.selected.namespace, Limit: raw.Limit, Continue: raw.Continue, Raw: &raw}
}

func (f *feed) listAll(ctx context.Context, options metav1.ListOptions) (client.ObjectList, error) {
	if f.absence() != nil && options.Continue == "" {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(unservedRetry):
		}
	}
	// The reflector would take any API server's cache, which may be from before the user's last change.
	options.ResourceVersion = ""
	list := f.emptyList()
	if err := f.c.List(ctx, list, f.options(options)); err != nil {
		return nil, err
	}
	f.update(func() { f.listed, f.heard = true, time.Now() })
	return list, nil
}

// failed notes an error, and reports whether to stop trying.
func (f *feed) failed(err error) (stop bool) {
	f.update(func() {
		refused := apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err)
		if refused {
			f.refusals++
		}
		switch {
		case f.need == ifAllowed:
			stop = refused || !f.begun
			_ = f.Store.Replace(nil, "") // What can't be kept current says nothing.
		case f.need == ifServed && (meta.IsNoMatchError(err) || apierrors.IsNotFound(err)):
			kind, _ := f.c.GroupVersionKindFor(f.object)
			f.unserved = &meta.NoKindMatchError{GroupKind: kind.GroupKind()}
		case !f.begun || f.refusals >= mostRefusals:
			f.fatal, stop = err, true
		default:
			f.failure = err
		}
		f.begun, f.listed = true, false
	})
	return stop
}

// open notes a new watch, unless it would resume after a gap. Each kind would replay what it
// missed at its own pace, and together they would show states that never were.
func (f *feed) open() (ok bool) {
	f.update(func() {
		if ok = f.listed || time.Since(f.heard) < longestGap; ok {
			f.begun, f.listed, f.opened, f.refusals, f.unserved = true, false, time.Now(), 0, nil
		}
	})
	return ok
}

func (f *feed) closed() {
	f.update(func() {
		if f.steady() {
			f.heard, f.failure = time.Now(), nil
		}
		f.opened = time.Time{}
	})
}

func (f *feed) steady() bool { return !f.opened.IsZero() && time.Since(f.opened) >= steadyAfter }

func (f *feed) update(change func()) {
	defer f.notify()
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *feed) state() (begun bool, lost, fatal error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.steady() || f.unserved != nil || f.need == ifAllowed:
	case f.failure != nil:
		lost = f.failure
	case time.Since(f.heard) >= silentAfter:
		lost = errors.New("the API server at " + f.c.Host + " doesn't answer")
	}
	// Nothing limits how long the first watch may take to open.
	return f.begun || lost != nil && !f.heard.IsZero(), lost, f.fatal
}

func (f *feed) absence() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.unserved
}

// Add, Update, Delete and Replace are the reflector's writes.
func (f *feed) Add(object any) error { defer f.notify(); return f.Store.Add(object) }

func (f *feed) Update(object any) error { defer f.notify(); return f.Store.Update(object) }

func (f *feed) Delete(object any) error { defer f.notify(); return f.Store.Delete(object) }

func (f *feed) Replace(objects []any, version string) error {
	defer f.notify()
	return f.Store.Replace(objects, version)
}

// closing is a watch that tells when the reflector is done with it.
type closing struct {
	watch.Interface
	closed func()
}

func (w *closing) Stop() {
	w.Interface.Stop()
	w.closed()
}
