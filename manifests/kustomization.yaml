apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs:
      app.kubernetes.io/name: rollout-gate
resources:
  - server/namespace.yaml
  - crd/rollout-gate.io_fleetgates.yaml
  - crd/rollout-gate.io_fleetrollouts.yaml
  - crd/rollout-gate.io_machinerollouts.yaml
  - crd/rollout-gate.io_rolloutgates.yaml
  - rbac/role.yaml
  - rbac/account.yaml
  - rbac/users.yaml
  - server
  - webhook
patches:
  # To prune a CRD is to delete every gate, so a GitOps tool that stops applying this install must leave the CRDs.
  - target: {kind: CustomResourceDefinition}
    patch: |
      apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata:
        name: any
        annotations:
          kustomize.toolkit.fluxcd.io/prune: disabled
          argocd.argoproj.io/sync-options: Prune=false,Delete=false
