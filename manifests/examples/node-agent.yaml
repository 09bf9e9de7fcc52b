# An agent in the workload cluster checks each new Node, and prepares each old one to go.
# Give its DaemonSets these node selectors, so that they run only while a step waits:
#
#   waiting.rollout-gate.io/burn-in: afterCreate
#   waiting.rollout-gate.io/evacuate: beforeDelete
#
# Each answers by annotating its Node.
apiVersion: rollout-gate.io/v1alpha1
kind: RolloutGate
metadata:
  name: node-agent
spec:
  clusterName: prod
  targets:
    workers: {}
  afterCreate:
    - name: burn-in
      node:
        annotations: {example.com/burn-in: passed}
  beforeDelete:
    - name: evacuate
      node:
        annotations: {example.com/evacuated: "true"}
