# A second server with its own Service, certificate and webhook configurations, all named as the label says.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs:
      app.kubernetes.io/name: rollout-gate-b
    includeSelectors: true
resources:
  - ../../server
  - ../../webhook
# With nameSuffix, kustomize would point the first shard's webhooks at this Service too.
replacements:
  - source: {kind: Service, fieldPath: "metadata.labels.[app.kubernetes.io/name]"}
    targets:
      - select: {}
        fieldPaths: [metadata.name]
      - select: {kind: Deployment}
        fieldPaths: ["spec.template.spec.volumes.[name=tls].secret.secretName"]
      - select: {kind: Certificate}
        fieldPaths: [spec.issuerRef.name, spec.secretName]
      - select: {kind: Certificate}
        fieldPaths: [spec.dnsNames.*]
        options: {delimiter: ".", index: 0}
      - select: {group: admissionregistration.k8s.io}
        fieldPaths: [webhooks.*.clientConfig.service.name]
      - select: {group: admissionregistration.k8s.io}
        fieldPaths: ["metadata.annotations.[cert-manager.io/inject-ca-from]"]
        options: {delimiter: /, index: 1}
