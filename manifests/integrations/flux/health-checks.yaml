# Health expressions for a Flux Kustomization. Copy healthCheckExprs into yours, or patch it in:
#   kubectl -n flux-system patch kustomization NAME --type merge --patch-file health-checks.yaml
# The patch replaces any expressions that it has. They count only with "wait: true", or for a gate in healthChecks.
# docs/gitops.md says what each result means, and what mustn't depend on that Kustomization.
spec:
  healthCheckExprs:
    - apiVersion: rollout-gate.io/v1alpha1
      kind: RolloutGate
      inProgress: >-
        !['Ready', 'Settled'].all(t, status.conditions.exists(c, c.type == t &&
          (c.reason == 'Uninstalled' || c.observedGeneration == metadata.generation)))
      failed: >-
        status.conditions.exists(c, c.status == 'False' &&
          (c.type == 'Ready' && c.reason != 'SelectsNothing' || c.type == 'Settled' && c.reason in ['Failing', 'Stalled']))
      current: >-
        status.conditions.exists(c, c.type == 'Settled' && c.status != 'False' || c.type == 'Ready' && c.reason == 'SelectsNothing')
    - apiVersion: rollout-gate.io/v1alpha1
      kind: FleetGate
      inProgress: >-
        !['Ready', 'Settled'].all(t, status.conditions.exists(c, c.type == t &&
          (c.reason == 'Uninstalled' || c.observedGeneration == metadata.generation)))
      failed: >-
        status.conditions.exists(c, c.status == 'False' &&
          (c.type == 'Ready' && c.reason != 'SelectsNothing' || c.type == 'Settled' && c.reason in ['Failing', 'Stalled']))
      current: >-
        status.conditions.exists(c, c.type == 'Settled' && c.status != 'False' || c.type == 'Ready' && c.reason == 'SelectsNothing')
