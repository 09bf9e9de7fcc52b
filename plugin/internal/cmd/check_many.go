package cmd

import (
	"context"
	"errors"

	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/plugin/internal/check"
	"github.com/rollout-gate/rollout-gate/plugin/internal/management"
	"github.com/rollout-gate/rollout-gate/plugin/internal/view"
)

func (o *checkOptions) checkMany(ctx context.Context, c *management.Connection, clusters []*inventory.Cluster) error {
	if len(clusters) == 0 {
		return o.clusters.errNoneFound(c)
	}
	reports := make([]check.Report, len(clusters))
	errs := eachCluster(ctx, len(clusters), func(i int) (err error) {
		if clusters[i].DeletionTimestamp != nil {
			return check.NothingToCheckError("the Cluster is being deleted")
		}
		reports[i], err = o.check(ctx, c, clusters[i])
		return err
	})
	if err := ctx.Err(); err != nil {
		return err
	}

	list := check.NewList(o.Clock.Now())
	var failed []string
	for i, cluster := range clusters {
		if errs[i] == nil {
			list.Items = append(list.Items, reports[i])
			continue
		}
		unchecked := check.Unchecked{Namespace: cluster.Namespace, Cluster: cluster.Name, Message: oneLine(c.Explain(errs[i]).Error())}
		if _, skipped := errors.AsType[check.NothingToCheckError](errs[i]); skipped {
			list.Skipped = append(list.Skipped, unchecked)
		} else {
			list.Errors, failed = append(list.Errors, unchecked), append(failed, qualified(cluster))
		}
	}
	list.Conclude()

	switch err := o.show(o.output, list, func(options view.Options) string { return view.CheckList(list, options) }); {
	case err != nil:
		return err
	case len(failed) > 0:
		return exitf(exitError, "couldn't check %s", someOf(failed, len(clusters)))
	case len(list.Items) == 0:
		return errors.New("no selected Cluster has anything to check")
	case !list.Passed:
		return &exit{code: exitUnmet} // The output has said it all.
	}
	return nil
}
