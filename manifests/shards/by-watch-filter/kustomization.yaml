# Two shards, for the Clusters labelled cluster.x-k8s.io/watch-filter a and b.
# Apply it over the plain install: see docs/scaling.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../first
  - ../second
  - selectors.yaml
patches:
  - target: {kind: Deployment, labelSelector: app.kubernetes.io/name=rollout-gate}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args, value: [--watch-filter=a]}
  - target: {kind: Deployment, labelSelector: app.kubernetes.io/name=rollout-gate-b}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args, value: [--watch-filter=b]}
replacements:
  - source: {kind: Selectors, fieldPath: first}
    targets:
      - select: {kind: ValidatingWebhookConfiguration, labelSelector: app.kubernetes.io/name=rollout-gate}
        fieldPaths: [webhooks.*.objectSelector.matchExpressions]
        options: {create: true}
  - source: {kind: Selectors, fieldPath: second}
    targets:
      - select: {kind: ValidatingWebhookConfiguration, labelSelector: app.kubernetes.io/name=rollout-gate-b}
        fieldPaths: [webhooks.*.objectSelector.matchExpressions]
        options: {create: true}
