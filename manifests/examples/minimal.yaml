# A gate that names only its Cluster. A new Node must have the DaemonSets, CSI drivers
# and extended resources that work on the old ones before an old Machine may go.
apiVersion: rollout-gate.io/v1alpha1
kind: RolloutGate
metadata:
  name: minimal
spec:
  clusterName: prod
