# Rebuild a new worker that has failed a step for 20 minutes.
#
# No gate holds a remediation, so this must never match a working Machine. It doesn't:
# RolloutGatePassed is False only on a Machine that has never passed and is newer than the gate.
# Never add the status Unknown. If the Machines have a MachineHealthCheck already, add the
# condition to that one, since two on one Machine overwrite each other's findings.
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  name: prod-workers
spec:
  clusterName: prod
  selector:
    matchExpressions:
      - {key: cluster.x-k8s.io/deployment-name, operator: Exists}
  checks:
    unhealthyMachineConditions:
      # The time must be longer than the steps take together, soaks and approvals included.
      - {type: RolloutGatePassed, status: "False", timeoutSeconds: 1200}
    unhealthyNodeConditions:
      - {type: Ready, status: "False", timeoutSeconds: 300}
      - {type: Ready, status: Unknown, timeoutSeconds: 300}
