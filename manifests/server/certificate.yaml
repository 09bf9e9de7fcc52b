apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: rollout-gate
  namespace: rollout-gate-system
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: rollout-gate
  namespace: rollout-gate-system
spec:
  dnsNames:
    - rollout-gate.rollout-gate-system.svc
  issuerRef: {kind: Issuer, name: rollout-gate}
  secretName: rollout-gate-tls
