# Which namespaces' requests each shard's webhooks get.
# The first takes all that is not the second's, so that no request goes unguarded.
apiVersion: rollout-gate.io/v1alpha1
kind: Selectors
metadata:
  name: shards
  annotations:
    config.kubernetes.io/local-config: "true" # For kustomize only.
first:
  - {key: kubernetes.io/metadata.name, operator: NotIn, values: [fleet-b]}
second:
  - {key: kubernetes.io/metadata.name, operator: In, values: [fleet-b]}
