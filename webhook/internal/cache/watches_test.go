package cache

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
)

// The clock in a synctest bubble is a fake one, so these sleeps take no time.
func TestACacheIsCurrentOnlyWhileItIsToldOfChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opened := make(chan *watch.FakeWatcher)
		var timeout time.Duration
		source := &toolscache.ListWatch{
			ListWithContextFunc: func(context.Context, metav1.ListOptions) (runtime.Object, error) {
				return nil, errors.New("it streams")
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				w := watch.NewFake()
				timeout = time.Duration(*options.TimeoutSeconds) * time.Second
				select {
				case opened <- w:
					return w, nil
				case <-ctx.Done():
					return nil, ctx.Err()
				}
			},
		}
		var all watches
		go all.newInformer(source, &corev1.Node{}, 0, nil).RunWithContext(t.Context())
		want := func(current bool, after time.Duration, when string) {
			t.Helper()
			time.Sleep(after)
			synctest.Wait()
			if got := all.allOpenAt(time.Now()); got != current {
				t.Fatalf("%s, current is %t", when, got)
			}
		}
		filled := func(w *watch.FakeWatcher, version string) {
			w.Action(watch.Bookmark, &corev1.Node{ObjectMeta: metav1.ObjectMeta{
				ResourceVersion: version, Annotations: map[string]string{metav1.InitialEventsAnnotationKey: "true"},
			}})
		}

		w := <-opened
		want(false, time.Minute, "while it is first filled")
		filled(w, "1")
		want(true, time.Second, "once it is filled")

		w.Stop()
		want(false, time.Minute, "while the API server is away")
		w = <-opened
		want(false, 0, "as its watch has just opened")
		want(true, catchUp, "once that has caught up")

		want(true, timeout-catchUp, "up to its timeout")
		w.Stop()
		w = <-opened
		want(true, 0, "as a watch has taken over from one that expired")
		time.Sleep(time.Minute)
		w.Stop()
		w = <-opened
		want(false, 0, "as one has taken over from one that was cut off")
		time.Sleep(timeout + time.Minute)
		w.Stop()
		w = <-opened
		want(false, 0, "as one has taken over from one that hung")
		time.Sleep(catchUp)

		w.Error(&metav1.Status{Status: metav1.StatusFailure, Code: 410, Reason: metav1.StatusReasonExpired})
		w = <-opened
		want(false, time.Minute, "while it is filled again")
		filled(w, "2")
		want(true, time.Second, "once it is filled again")
	})
}
