# Each Kubernetes version gets a CoreDNS of its own, from the image that its Nodes have.
# It uses the ServiceAccount, the Corefile and the Service kube-dns that kubeadm made. See docs/addons.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: addon-coredns
  labels:
    clusterctl.cluster.x-k8s.io/move: ""
data:
  coredns.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: coredns-${KUBERNETES_VERSION_NAME}
      namespace: kube-system
      labels: {k8s-app: kube-dns}
    spec:
      replicas: 2
      strategy:
        rollingUpdate: {maxSurge: 1, maxUnavailable: 1}
      selector:
        matchLabels: {k8s-app: kube-dns, version: "${KUBERNETES_VERSION_LABEL}"}
      template:
        metadata:
          # The Service selects on k8s-app alone, so it takes in the Pods of every version.
          labels: {k8s-app: kube-dns, version: "${KUBERNETES_VERSION_LABEL}"}
        spec:
          nodeSelector:
            kubernetes.io/os: linux
            rollout-gate.node.cluster.x-k8s.io/kubernetes-version: ${KUBERNETES_VERSION_LABEL}
          # The control plane upgrades first, so the new version answers before any worker is drained.
          tolerations:
            - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
            - {key: CriticalAddonsOnly, operator: Exists}
          # Without this, both Pods would land on a version's first Node, and stay there.
          affinity:
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - topologyKey: kubernetes.io/hostname
                  labelSelector:
                    matchLabels: {k8s-app: kube-dns, version: "${KUBERNETES_VERSION_LABEL}"}
                  matchLabelKeys: [pod-template-hash]
          priorityClassName: system-cluster-critical
          serviceAccountName: coredns
          dnsPolicy: Default
          containers:
            - name: coredns
              image: ${IMAGE_REPOSITORY}/coredns:${COREDNS_TAG}
              imagePullPolicy: IfNotPresent
              args: [-conf, /etc/coredns/Corefile]
              ports:
                - {name: dns, containerPort: 53, protocol: UDP}
                - {name: dns-tcp, containerPort: 53, protocol: TCP}
                - {name: metrics, containerPort: 9153, protocol: TCP}
              readinessProbe:
                httpGet: {path: /ready, port: 8181}
              livenessProbe:
                httpGet: {path: /health, port: 8080}
                initialDelaySeconds: 60
                timeoutSeconds: 5
                failureThreshold: 5
              resources:
                requests: {cpu: 100m, memory: 70Mi}
                limits: {memory: 170Mi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {add: [NET_BIND_SERVICE], drop: [ALL]}
              volumeMounts:
                - {name: config, mountPath: /etc/coredns, readOnly: true}
          volumes:
            - {name: config, configMap: {name: coredns}}
    ---
    # One budget for all versions: no drain evicts the last Ready Pod.
    apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata:
      name: coredns
      namespace: kube-system
    spec:
      minAvailable: 1
      unhealthyPodEvictionPolicy: AlwaysAllow
      selector:
        matchLabels: {k8s-app: kube-dns}
---
apiVersion: rollout-gate.io/v1alpha1
kind: RolloutGate
metadata:
  name: coredns
spec:
  clusterName: prod
  addons:
    - name: coredns
      configMaps: [{name: addon-coredns}]
      values:
        IMAGE_REPOSITORY: registry.example.com/coredns
      # "kubeadm config images list" on a machine image prints its tag.
      versions:
        - {version: v1.33, values: {COREDNS_TAG: v1.12.0}}
        - {version: v1.34, values: {COREDNS_TAG: v1.12.1}}
  # The budget alone would let an old Node be cordoned, and give way to a drain's timeout.
  beforeDelete:
    - name: dns
      pods:
        namespace: kube-system
        selector:
          matchLabels: {k8s-app: kube-dns}
        scope: Cluster
