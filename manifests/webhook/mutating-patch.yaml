apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: rollout-gate
  annotations:
    cert-manager.io/inject-ca-from: rollout-gate-system/rollout-gate
webhooks:
  - name: stamp.rollout-gate.io
    matchConditions:
      - name: has-an-owner-of-ours
        expression: >-
          has(object.metadata.ownerReferences) &&
          object.metadata.ownerReferences.exists(o, o.kind in ['KubeadmControlPlane', 'MachineSet'])
