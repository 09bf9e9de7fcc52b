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
  # A rule can't name only the resources that end in "machines". The API server evaluates these itself,
  # so the server isn't called for templates, infrastructure clusters, or what a move or a restore brings.
  - name: place.rollout-gate.io
    matchConditions:
      - name: is-an-inframachine
        expression: request.kind.kind.endsWith('Machine')
      - name: has-an-owner-of-ours
        expression: object.metadata.?ownerReferences.orValue([]).exists(o, o.kind in ['KubeadmControlPlane', 'MachineSet'])
      - name: has-no-generation
        expression: "!object.metadata.?labels[?'rollout-gate.io/generation'].hasValue()"
