# Each Kubernetes version gets a kube-proxy of its own, from the image that its Nodes have.
# It uses the ServiceAccount and the ConfigMap that kubeadm made. See docs/addons.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: addon-kube-proxy
  labels:
    clusterctl.cluster.x-k8s.io/move: ""
data:
  kube-proxy.yaml: |
    apiVersion: apps/v1
    kind: DaemonSet
    metadata:
      name: kube-proxy-${KUBERNETES_VERSION_NAME}
      namespace: kube-system
      labels: {k8s-app: kube-proxy}
    spec:
      selector:
        matchLabels: {k8s-app: kube-proxy, version: "${KUBERNETES_VERSION_LABEL}"}
      template:
        metadata:
          labels: {k8s-app: kube-proxy, version: "${KUBERNETES_VERSION_LABEL}"}
        spec:
          nodeSelector:
            kubernetes.io/os: linux
            rollout-gate.node.cluster.x-k8s.io/kubernetes-version: ${KUBERNETES_VERSION_LABEL}
          tolerations: [{operator: Exists}]
          priorityClassName: system-node-critical
          serviceAccountName: kube-proxy
          hostNetwork: true
          containers:
            - name: kube-proxy
              image: ${IMAGE_REPOSITORY}/kube-proxy:${KUBERNETES_VERSION_TAG}
              imagePullPolicy: IfNotPresent
              command:
                - /usr/local/bin/kube-proxy
                - --config=/var/lib/kube-proxy/config.conf
                - --hostname-override=$(NODE_NAME)
              env:
                - name: NODE_NAME
                  valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
              securityContext: {privileged: true}
              volumeMounts:
                - {name: config, mountPath: /var/lib/kube-proxy}
                - {name: xtables-lock, mountPath: /run/xtables.lock}
                - {name: modules, mountPath: /lib/modules, readOnly: true}
          volumes:
            - {name: config, configMap: {name: kube-proxy}}
            - {name: xtables-lock, hostPath: {path: /run/xtables.lock, type: FileOrCreate}}
            - {name: modules, hostPath: {path: /lib/modules}}
---
apiVersion: rollout-gate.io/v1alpha1
kind: RolloutGate
metadata:
  name: kube-proxy
spec:
  clusterName: prod
  addons:
    - name: kube-proxy
      configMaps: [{name: addon-kube-proxy}]
      values:
        IMAGE_REPOSITORY: registry.example.com
