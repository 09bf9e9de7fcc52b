# An inventory service must know each new Node and hear of each old one, and Prometheus must be content.
# The server needs --allow-url=https://inventory.example.com/nodes. A Service needs no flag.
apiVersion: v1
kind: Secret
metadata:
  name: inventory
  labels: {rollout-gate.io/credentials: "true"}
stringData:
  token: replace-me
---
apiVersion: rollout-gate.io/v1alpha1
kind: RolloutGate
metadata:
  name: endpoints
spec:
  clusterName: prod
  afterCreate:
    - name: known
      http:
        url: https://inventory.example.com/nodes/{{ .node.name }}
        secretName: inventory
    - name: scraped
      prometheus:
        service: {namespace: monitoring, name: prometheus-operated, port: 9090}
        query: up{job="kubelet", node="{{ .node.name }}"}
        condition: {operator: Equal, value: "1"}
  beforeDelete:
    - name: no-alerts
      prometheus:
        service: {namespace: monitoring, name: prometheus-operated, port: 9090}
        query: ALERTS{alertstate="firing", severity="critical"}
        condition: {operator: Equal, value: "0"}
        emptyResult: Pass
    - name: retire
      http:
        method: POST
        url: https://inventory.example.com/nodes/{{ .node.name }}/retire
        secretName: inventory
