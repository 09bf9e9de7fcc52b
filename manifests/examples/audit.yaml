# Try the default steps on every Cluster of a namespace. Nothing is held:
# `kubectl rollout-gate history --all` says what would have been.
apiVersion: rollout-gate.io/v1alpha1
kind: RolloutGate
metadata:
  name: audit
spec:
  clusterSelector: {}
  mode: Audit
