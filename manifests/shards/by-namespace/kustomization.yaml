# Two shards, for the namespaces fleet-a and fleet-b.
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
      - {op: add, path: /spec/template/spec/containers/0/args, value: [--namespace=fleet-a]}
  - target: {kind: Deployment, labelSelector: app.kubernetes.io/name=rollout-gate-b}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args, value: [--namespace=fleet-b]}
replacements:
  - source: {kind: Selectors, fieldPath: first}
    targets:
      - select: {group: admissionregistration.k8s.io, labelSelector: app.kubernetes.io/name=rollout-gate}
        fieldPaths: [webhooks.*.namespaceSelector.matchExpressions]
        options: {create: true}
  - source: {kind: Selectors, fieldPath: second}
    targets:
      - select: {group: admissionregistration.k8s.io, labelSelector: app.kubernetes.io/name=rollout-gate-b}
        fieldPaths: [webhooks.*.namespaceSelector.matchExpressions]
        options: {create: true}
