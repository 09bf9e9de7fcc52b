# For the Prometheus Operator. Apply it beside the install.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: rollout-gate-system
labels:
  - pairs:
      app.kubernetes.io/name: rollout-gate
resources:
  - scrape.yaml
  - alerts.yaml
