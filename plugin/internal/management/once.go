package management

import (
	"context"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Once returns a client that gets each object only once, for a follower to read what doesn't change:
// which template a Machine was made from. It isn't for concurrent use.
func (c *Connection) Once() client.Client { return &once{Client: c, answers: map[question]answer{}} }

type once struct {
	client.Client
	answers map[question]answer
}

type question struct {
	kind schema.GroupVersionKind
	key  client.ObjectKey
}

type answer struct {
	object runtime.Object
	err    error
}

func (o *once) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	kind, err := o.GroupVersionKindFor(object)
	if err != nil {
		return err
	}
	if a, ok := o.answers[question{kind, key}]; ok {
		reflect.ValueOf(object).Elem().Set(reflect.ValueOf(a.object).Elem())
		return a.err
	}
	if err = o.Client.Get(ctx, key, object, options...); err == nil || apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		o.answers[question{kind, key}] = answer{object.DeepCopyObject(), err}
	}
	return err
}
