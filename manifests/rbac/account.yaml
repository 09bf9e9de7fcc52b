apiVersion: v1
kind: ServiceAccount
metadata:
  name: rollout-gate
  namespace: rollout-gate-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rollout-gate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rollout-gate}
subjects:
  - {kind: ServiceAccount, name: rollout-gate, namespace: rollout-gate-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rollout-gate
  namespace: rollout-gate-system
rules:
  # Leader election.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rollout-gate
  namespace: rollout-gate-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: rollout-gate}
subjects:
  - {kind: ServiceAccount, name: rollout-gate, namespace: rollout-gate-system}
