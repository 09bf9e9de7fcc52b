# Which objects each shard's validating webhooks get. The mutating ones get all, and each skips the other's.
# The first takes all that is not the second's, so that no request goes unguarded.
apiVersion: rollout-gate.io/v1alpha1
kind: Selectors
metadata:
  name: shards
  annotations:
    config.kubernetes.io/local-config: "true" # For kustomize only.
first:
  - {key: cluster.x-k8s.io/watch-filter, operator: NotIn, values: [b]}
second:
  - {key: cluster.x-k8s.io/watch-filter, operator: In, values: [b]}
