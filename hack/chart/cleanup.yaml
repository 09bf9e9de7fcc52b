# The hook runs after the delete, and not before it. The server has lost its permissions by then, so it can't
# put a stamp back. And a Job that can't start doesn't keep the release from being removed.
# cleanup.go adds the role's rules, and what the Pod shares with the server's.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rollout-gate-cleanup
  namespace: rollout-gate-system
  labels: {app.kubernetes.io/name: rollout-gate-cleanup}
  annotations:
    helm.sh/hook: post-delete
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollout-gate-cleanup
  labels: {app.kubernetes.io/name: rollout-gate-cleanup}
  annotations:
    helm.sh/hook: post-delete
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rollout-gate-cleanup
  labels: {app.kubernetes.io/name: rollout-gate-cleanup}
  annotations:
    helm.sh/hook: post-delete
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rollout-gate-cleanup}
subjects:
  - {kind: ServiceAccount, name: rollout-gate-cleanup, namespace: rollout-gate-system}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: rollout-gate-cleanup
  namespace: rollout-gate-system
  labels: {app.kubernetes.io/name: rollout-gate-cleanup}
  annotations:
    helm.sh/hook: post-delete
    # A Job that fails stays for a day, with its log.
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-succeeded,hook-failed
spec:
  # In a self-hosted cluster, a rollout that the Job lets go may evict its Pod, and the next Pod finishes the work.
  # Cluster API's drain label wait-completed is no help: a drain would wait until the Pod of a failed Job is deleted.
  backoffLimit: 2
  activeDeadlineSeconds: 900
  ttlSecondsAfterFinished: 86400
  template:
    metadata:
      labels: {app.kubernetes.io/name: rollout-gate-cleanup}
    spec:
      serviceAccountName: rollout-gate-cleanup
      restartPolicy: Never
      containers:
        - name: cleanup
          command: [/rollout-gate-webhook, cleanup]
