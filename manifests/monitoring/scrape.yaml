apiVersion: v1
kind: Service
metadata:
  name: rollout-gate-metrics
spec:
  clusterIP: None
  # Every shard has this label, and a name of its own.
  selector: {app.kubernetes.io/part-of: rollout-gate}
  ports:
    - {name: metrics, port: 8443, targetPort: metrics}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: rollout-gate
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: rollout-gate}
  endpoints:
    - port: metrics
      scheme: https
      # Prometheus's account needs to get the non-resource URL /metrics.
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      # As in Cluster API's managers, this port's certificate is self-signed.
      tlsConfig: {insecureSkipVerify: true}
      # The alerts tell the shards apart by this.
      relabelings:
        - {sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_name], targetLabel: shard}
