# A new Kubernetes version is accepted only at the weekend, after a backup and a person's approval:
#
#   kubectl rollout-gate upgrade prod --to v1.34.0
#   kubectl rollout-gate approve prod --step change-board --version v1.34.0
#
# The server needs --allow-url=https://backup.example.com/clusters
apiVersion: rollout-gate.io/v1alpha1
kind: RolloutGate
metadata:
  name: before-upgrade
spec:
  clusterName: prod
  windows:
    allow:
      - {days: [Sat, Sun], start: "06:00", end: "18:00", timeZone: Europe/Berlin}
  beforeUpgrade:
    - name: released
      cel:
        expression: "!upgrade.to.matches('-(alpha|beta|rc)')"
        message: no pre-release goes to production
    - name: change-board
      approval:
        message: see the change ticket
    # The request may wait days for its window, and the backup should be fresh.
    - name: backup
      validFor: 12h
      http:
        method: POST
        url: "https://backup.example.com/clusters/{{ .cluster.name }}/snapshots"
        secretName: backup
