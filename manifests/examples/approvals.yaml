# A person signs off each new control-plane Machine, and each removal of an old one:
#
#   kubectl rollout-gate approve MACHINE --step inspect
apiVersion: rollout-gate.io/v1alpha1
kind: RolloutGate
metadata:
  name: approvals
spec:
  clusterName: prod
  targets:
    controlPlane: {}
  afterCreate:
    - name: etcd
      pods:
        namespace: kube-system
        selector:
          matchLabels: {component: etcd}
    - name: inspect
      approval:
        message: check the etcd dashboard
  beforeDelete:
    - name: retire
      validFor: 1h
      approval: {}
