# The server of the plain install, under the same names, so that applying an overlay makes it a shard.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs:
      app.kubernetes.io/name: rollout-gate
resources:
  - ../../server
  - ../../webhook
