# A new Node counts once the load balancers know it. An old one goes once its workloads can bear that.
apiVersion: rollout-gate.io/v1alpha1
kind: RolloutGate
metadata:
  name: workloads
spec:
  clusterName: prod
  afterCreate:
    - name: balancers
      loadBalancer: {}
  beforeDelete:
    - name: apps
      workloads:
        blockingPods:
          matchLabels: {example.com/do-not-disturb: "true"}
        runningJobs: Wait
