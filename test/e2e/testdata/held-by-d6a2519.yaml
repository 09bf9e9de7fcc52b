# What the server of commit d6a2519 had stored in the middle of a hold, read from a lab that ran that commit.
# Don't edit it: it stands for what users have in their clusters. Only the Machines' status is cut, down to our condition.
#
# The Cluster has a control plane of 1 and a pool of 2. Generation 2 was rolled back, and generation 3 is held:
#   - The new control-plane Machine has passed. The old one waits for the approval "retire".
#   - The new worker has the approval "signoff", and waits for "golive". Both old workers have "retire" already.
# Both new Machines have finished the Job "smoke". The server has deleted those Jobs, and noted them in rollout-gate.io/steps.
---
apiVersion: rollout-gate.io/v1alpha1
kind: RolloutGate
metadata:
  creationTimestamp: "2027-01-02T12:59:07Z"
  generation: 2
  name: prod
  namespace: capture-gp7tw
  resourceVersion: "886"
  uid: d8d7fb19-5126-4c35-9e81-0b09c999211a
spec:
  afterCreate:
  - job:
      runOn: Node
      spec:
        template:
          spec:
            containers:
            - image: example.com/smoke
              name: main
    name: smoke
  - approval: {}
    name: signoff
  - approval: {}
    name: golive
  beforeDelete:
  - approval: {}
    name: retire
  clusterName: prod
  mode: Enforce
status:
  clusters: 1
  conditions:
  - lastTransitionTime: "2027-01-02T12:59:07Z"
    message: selects 2 owners in 1 Cluster
    observedGeneration: 2
    reason: Selecting
    status: "True"
    type: Ready
  observedGeneration: 2
  owners: 2
---
apiVersion: rollout-gate.io/v1alpha1
kind: MachineRollout
metadata:
  creationTimestamp: "2027-01-02T12:58:19Z"
  generation: 17
  labels:
    cluster.x-k8s.io/cluster-name: prod
  name: prod-cp-kcp
  namespace: capture-gp7tw
  ownerReferences:
  - apiVersion: controlplane.cluster.x-k8s.io/v1beta2
    kind: KubeadmControlPlane
    name: prod-cp
    uid: 0a451797-569c-4219-86ea-400ccfdd9809
  resourceVersion: "1107"
  uid: c386018a-6def-4820-85a3-cbe97cacddfd
spec:
  clusterName: prod
  generations:
  - number: 1
    placementGroup: capture-gp7tw-prod-cp-1
    placementMode: Hint
  - number: 3
    placementGroup: capture-gp7tw-prod-cp-3
    placementMode: Hint
    revision: 4
    source: 0df3bd4eb1040caa
  incumbentGenerations:
  - 1
  lastGeneration: 3
  oldNodes:
    daemonSets:
    - kube-system/node-agent
    generations:
    - 1
  owner:
    kind: KubeadmControlPlane
    name: prod-cp
status:
  conditions:
  - lastTransitionTime: "2027-01-02T12:59:24Z"
    message: ""
    reason: Outdated
    status: "True"
    type: RollingOut
  - lastTransitionTime: "2027-01-02T12:59:29Z"
    message: 'prod-cp-gzv2s waits for retire: not approved yet; run: kubectl rollout-gate
      approve prod-cp-gzv2s --step retire -n capture-gp7tw (1 would be serving, 1
      needed)'
    reason: BeforeDelete
    status: "True"
    type: Held
  - lastTransitionTime: "2027-01-02T12:58:19Z"
    message: ""
    reason: NotStalled
    status: "False"
    type: Stalled
  floor: 1
  gates:
  - prod
  generation: 3
  history:
  - causes:
    - Infrastructure
    generation: 3
    holds:
    - reason: WaitingForSteps
      seconds: 1
      step: smoke
    - reason: WaitingForSteps
      seconds: 2
      step: signoff
    - reason: WaitingForSteps
      seconds: 2
      step: golive
    - reason: BeforeDelete
      since: "2027-01-02T12:59:34Z"
      step: retire
    outcome: Running
    previousGeneration: 1
    previousVersion: v1.33.2
    startTime: "2027-01-02T12:59:24Z"
    version: v1.33.2
  - causes:
    - Rollback
    endTime: "2027-01-02T12:59:22Z"
    generation: 1
    outcome: Completed
    previousGeneration: 2
    previousVersion: v1.33.2
    startTime: "2027-01-02T12:59:19Z"
    version: v1.33.2
  - causes:
    - Infrastructure
    endTime: "2027-01-02T12:59:19Z"
    generation: 2
    holds:
    - reason: WaitingForSteps
      seconds: 1
      step: smoke
    - reason: WaitingForSteps
      seconds: 5
      step: signoff
    outcome: RolledBack
    previousGeneration: 1
    previousVersion: v1.33.2
    startTime: "2027-01-02T12:59:08Z"
    version: v1.33.2
  message: 'prod-cp-gzv2s waits for retire: not approved yet; run: kubectl rollout-gate
    approve prod-cp-gzv2s --step retire -n capture-gp7tw (1 would be serving, 1 needed)'
  outdated: 1
  phase: Held
  replicas: 1
  requests:
  - beforeDelete:
      message: 'retire: not approved yet; run: kubectl rollout-gate approve prod-cp-gzv2s
        --step retire -n capture-gp7tw'
      reason: StepFailed
      status: "False"
    cause: Outdated
    machine: prod-cp-gzv2s
    state: Held
    time: "2027-01-02T12:59:30Z"
    uid: 8aac9764-f4a5-4de3-b66e-648bbff8da37
  reservations:
  - machine: prod-cp-s7bt7
    time: "2027-01-02T12:59:19Z"
    uid: 94ea0bb4-092e-43de-bc8a-29d8be15c805
  serving: 2
  waitingSince: "2027-01-02T12:59:24Z"
---
apiVersion: rollout-gate.io/v1alpha1
kind: MachineRollout
metadata:
  creationTimestamp: "2027-01-02T12:58:19Z"
  generation: 9
  labels:
    cluster.x-k8s.io/cluster-name: prod
  name: prod-md-md
  namespace: capture-gp7tw
  ownerReferences:
  - apiVersion: cluster.x-k8s.io/v1beta2
    kind: MachineDeployment
    name: prod-md
    uid: 5a8af1a7-2865-498e-a25c-86500dc4e486
  resourceVersion: "1096"
  uid: 479604b4-1ae4-436f-a802-579dd2f5b8d5
spec:
  clusterName: prod
  generations:
  - number: 1
    placementGroup: capture-gp7tw-prod-md-1
    placementMode: Hint
    source: prod-md-2jcfs
  - number: 3
    placementGroup: capture-gp7tw-prod-md-3
    placementMode: Hint
    source: prod-md-7p5hx
  incumbentGenerations:
  - 1
  lastGeneration: 3
  oldNodes:
    daemonSets:
    - kube-system/node-agent
    generations:
    - 1
  owner:
    kind: MachineDeployment
    name: prod-md
status:
  conditions:
  - lastTransitionTime: "2027-01-02T12:59:24Z"
    message: ""
    reason: Outdated
    status: "True"
    type: RollingOut
  - lastTransitionTime: "2027-01-02T12:59:30Z"
    message: 'waiting for prod-md-7p5hx-cjzrf (golive: not approved yet; run: kubectl
      rollout-gate approve prod-md-7p5hx-cjzrf --step golive -n capture-gp7tw)'
    reason: WaitingForSteps
    status: "True"
    type: Held
  - lastTransitionTime: "2027-01-02T12:58:19Z"
    message: ""
    reason: NotStalled
    status: "False"
    type: Stalled
  floor: 2
  gates:
  - prod
  generation: 3
  history:
  - causes:
    - Infrastructure
    generation: 3
    holds:
    - reason: WaitingForSteps
      seconds: 2
      step: smoke
    - reason: WaitingForSteps
      seconds: 1
      step: signoff
    - reason: WaitingForSteps
      since: "2027-01-02T12:59:33Z"
      step: golive
    outcome: Running
    previousGeneration: 1
    previousVersion: v1.33.2
    startTime: "2027-01-02T12:59:24Z"
    version: v1.33.2
  - causes:
    - Rollback
    endTime: "2027-01-02T12:59:22Z"
    generation: 1
    outcome: Completed
    previousGeneration: 2
    previousVersion: v1.33.2
    startTime: "2027-01-02T12:59:19Z"
    version: v1.33.2
  - causes:
    - Infrastructure
    endTime: "2027-01-02T12:59:19Z"
    generation: 2
    holds:
    - reason: WaitingForSteps
      seconds: 1
      step: smoke
    - reason: WaitingForSteps
      seconds: 3
      step: signoff
    outcome: RolledBack
    previousGeneration: 1
    previousVersion: v1.33.2
    startTime: "2027-01-02T12:59:07Z"
    version: v1.33.2
  message: 'waiting for prod-md-7p5hx-cjzrf (golive: not approved yet; run: kubectl
    rollout-gate approve prod-md-7p5hx-cjzrf --step golive -n capture-gp7tw)'
  outdated: 2
  phase: Held
  replicas: 2
  reservations:
  - machine: prod-md-lnxss-c7ths
    time: "2027-01-02T12:59:20Z"
    uid: 3c51ee4c-207c-4c23-8196-bc7046b1981c
  serving: 2
  waitingSince: "2027-01-02T12:59:26Z"
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  annotations:
    approved.rollout-gate.io/golive: looks good
    approved.rollout-gate.io/signoff: looks good
    pre-terminate.delete.hook.machine.cluster.x-k8s.io/kcp-cleanup: ""
    rollout-gate.io/served: "true"
    rollout-gate.io/steps: '{"passed":true,"older":{"prod":false},"steps":{"afterCreate/prod/golive/approval":{"done":"2027-01-02T12:59:34.002515585Z","approval":"approved.rollout-gate.io/golive"},"afterCreate/prod/signoff/approval":{"done":"2027-01-02T12:59:32.885383889Z","approval":"approved.rollout-gate.io/signoff"},"afterCreate/prod/smoke/job":{"started":"2027-01-02T12:59:29.843349955Z","done":"2027-01-02T12:59:30.912326031Z","created":true}}}'
  creationTimestamp: "2027-01-02T12:59:24Z"
  finalizers:
  - machine.cluster.x-k8s.io
  generation: 3
  labels:
    cluster.x-k8s.io/cluster-name: prod
    cluster.x-k8s.io/control-plane: ""
    cluster.x-k8s.io/control-plane-name: prod-cp
    rollout-gate.io/generation: "3"
    rollout-gate.io/guarded: "true"
    rollout-gate.io/placement: hinted
    rollout-gate.io/placement-group: capture-gp7tw-prod-cp-3
    rollout-gate.io/role: replacement
    rollout-gate.node.cluster.x-k8s.io/generation: "3"
    rollout-gate.node.cluster.x-k8s.io/kubernetes-version: v1.33.2
  name: prod-cp-69cw8
  namespace: capture-gp7tw
  ownerReferences:
  - apiVersion: controlplane.cluster.x-k8s.io/v1beta2
    blockOwnerDeletion: true
    controller: true
    kind: KubeadmControlPlane
    name: prod-cp
    uid: 0a451797-569c-4219-86ea-400ccfdd9809
  resourceVersion: "1102"
  uid: 50798ed0-3028-49f5-a164-4065c10a32bc
spec:
  bootstrap:
    configRef:
      apiGroup: bootstrap.cluster.x-k8s.io
      kind: KubeadmConfig
      name: prod-cp-69cw8
    dataSecretName: prod-cp-69cw8
  clusterName: prod
  deletion:
    nodeDeletionTimeoutSeconds: 10
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: DevMachine
    name: prod-cp-69cw8
  providerID: lab://prod-cp-69cw8
  readinessGates:
  - conditionType: NodeKubeadmLabelsAndTaintsSet
  - conditionType: APIServerPodHealthy
  - conditionType: ControllerManagerPodHealthy
  - conditionType: SchedulerPodHealthy
  version: v1.33.2
status:
  conditions:
  - lastTransitionTime: "2027-01-02T12:59:34Z"
    message: ""
    observedGeneration: 3
    reason: Passed
    status: "True"
    type: RolloutGatePassed
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  annotations:
    pre-terminate.delete.hook.machine.cluster.x-k8s.io/kcp-cleanup: ""
    rollout-gate.io/released-at: "2027-01-02T12:59:24.058120993Z"
    rollout-gate.io/served: "true"
    rollout-gate.io/steps: '{"passed":true,"labelled":true,"older":{"prod":true},"steps":{"beforeDelete/prod/retire/approval":{"label":"waiting.rollout-gate.io/retire"}}}'
  creationTimestamp: "2027-01-02T12:58:44Z"
  finalizers:
  - machine.cluster.x-k8s.io
  generation: 3
  labels:
    cluster.x-k8s.io/cluster-name: prod
    cluster.x-k8s.io/control-plane: ""
    cluster.x-k8s.io/control-plane-name: prod-cp
    rollout-gate.io/generation: "1"
    rollout-gate.io/guarded: "true"
    rollout-gate.io/placement: hinted
    rollout-gate.io/placement-group: capture-gp7tw-prod-cp-1
    rollout-gate.io/role: incumbent
    rollout-gate.node.cluster.x-k8s.io/generation: "1"
    rollout-gate.node.cluster.x-k8s.io/kubernetes-version: v1.33.2
  name: prod-cp-gzv2s
  namespace: capture-gp7tw
  ownerReferences:
  - apiVersion: controlplane.cluster.x-k8s.io/v1beta2
    blockOwnerDeletion: true
    controller: true
    kind: KubeadmControlPlane
    name: prod-cp
    uid: 0a451797-569c-4219-86ea-400ccfdd9809
  resourceVersion: "1103"
  uid: 8aac9764-f4a5-4de3-b66e-648bbff8da37
spec:
  bootstrap:
    configRef:
      apiGroup: bootstrap.cluster.x-k8s.io
      kind: KubeadmConfig
      name: prod-cp-gzv2s
    dataSecretName: prod-cp-gzv2s
  clusterName: prod
  deletion:
    nodeDeletionTimeoutSeconds: 10
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: DevMachine
    name: prod-cp-gzv2s
  providerID: lab://prod-cp-gzv2s
  readinessGates:
  - conditionType: NodeKubeadmLabelsAndTaintsSet
  - conditionType: APIServerPodHealthy
  - conditionType: ControllerManagerPodHealthy
  - conditionType: SchedulerPodHealthy
  version: v1.33.2
status:
  conditions:
  - lastTransitionTime: "2027-01-02T12:59:08Z"
    message: ""
    observedGeneration: 3
    reason: Passed
    status: "True"
    type: RolloutGatePassed
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  annotations:
    approved.rollout-gate.io/retire: looks good
    rollout-gate.io/served: "true"
    rollout-gate.io/steps: '{"passed":true,"older":{"prod":true}}'
  creationTimestamp: "2027-01-02T12:59:00Z"
  finalizers:
  - machine.cluster.x-k8s.io
  generation: 3
  labels:
    cluster.x-k8s.io/cluster-name: prod
    cluster.x-k8s.io/deployment-name: prod-md
    cluster.x-k8s.io/set-name: prod-md-2jcfs
    machine-template-hash: 1822607263-2jcfs
    rollout-gate.io/generation: "1"
    rollout-gate.io/guarded: "true"
    rollout-gate.io/placement: hinted
    rollout-gate.io/placement-group: capture-gp7tw-prod-md-1
    rollout-gate.io/role: incumbent
    rollout-gate.node.cluster.x-k8s.io/generation: "1"
    rollout-gate.node.cluster.x-k8s.io/kubernetes-version: v1.33.2
  name: prod-md-2jcfs-4xkxv
  namespace: capture-gp7tw
  ownerReferences:
  - apiVersion: cluster.x-k8s.io/v1beta2
    blockOwnerDeletion: true
    controller: true
    kind: MachineSet
    name: prod-md-2jcfs
    uid: c1ada07f-9085-43b1-abdc-fd496dd91f79
  resourceVersion: "1094"
  uid: 29dffe7b-5f5f-479c-9117-51a2de6aa90c
spec:
  bootstrap:
    configRef:
      apiGroup: bootstrap.cluster.x-k8s.io
      kind: KubeadmConfig
      name: prod-md-2jcfs-4xkxv
    dataSecretName: prod-md-2jcfs-4xkxv
  clusterName: prod
  deletion:
    nodeDeletionTimeoutSeconds: 10
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: DevMachine
    name: prod-md-2jcfs-4xkxv
  providerID: lab://prod-md-2jcfs-4xkxv
  version: v1.33.2
status:
  conditions:
  - lastTransitionTime: "2027-01-02T12:59:08Z"
    message: ""
    observedGeneration: 3
    reason: Passed
    status: "True"
    type: RolloutGatePassed
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  annotations:
    approved.rollout-gate.io/retire: looks good
    rollout-gate.io/served: "true"
    rollout-gate.io/steps: '{"passed":true,"older":{"prod":true}}'
  creationTimestamp: "2027-01-02T12:59:00Z"
  finalizers:
  - machine.cluster.x-k8s.io
  generation: 3
  labels:
    cluster.x-k8s.io/cluster-name: prod
    cluster.x-k8s.io/deployment-name: prod-md
    cluster.x-k8s.io/set-name: prod-md-2jcfs
    machine-template-hash: 1822607263-2jcfs
    rollout-gate.io/generation: "1"
    rollout-gate.io/guarded: "true"
    rollout-gate.io/placement: hinted
    rollout-gate.io/placement-group: capture-gp7tw-prod-md-1
    rollout-gate.io/role: incumbent
    rollout-gate.node.cluster.x-k8s.io/generation: "1"
    rollout-gate.node.cluster.x-k8s.io/kubernetes-version: v1.33.2
  name: prod-md-2jcfs-7l7hw
  namespace: capture-gp7tw
  ownerReferences:
  - apiVersion: cluster.x-k8s.io/v1beta2
    blockOwnerDeletion: true
    controller: true
    kind: MachineSet
    name: prod-md-2jcfs
    uid: c1ada07f-9085-43b1-abdc-fd496dd91f79
  resourceVersion: "1098"
  uid: 5ba5dcd0-8fc2-4cd9-aa72-a9088062b6a6
spec:
  bootstrap:
    configRef:
      apiGroup: bootstrap.cluster.x-k8s.io
      kind: KubeadmConfig
      name: prod-md-2jcfs-7l7hw
    dataSecretName: prod-md-2jcfs-7l7hw
  clusterName: prod
  deletion:
    nodeDeletionTimeoutSeconds: 10
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: DevMachine
    name: prod-md-2jcfs-7l7hw
  providerID: lab://prod-md-2jcfs-7l7hw
  version: v1.33.2
status:
  conditions:
  - lastTransitionTime: "2027-01-02T12:59:08Z"
    message: ""
    observedGeneration: 3
    reason: Passed
    status: "True"
    type: RolloutGatePassed
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  annotations:
    approved.rollout-gate.io/signoff: looks good
    rollout-gate.io/steps: '{"labelled":true,"older":{"prod":false},"steps":{"afterCreate/prod/golive/approval":{"label":"waiting.rollout-gate.io/golive"},"afterCreate/prod/signoff/approval":{"done":"2027-01-02T12:59:33.920499843Z","approval":"approved.rollout-gate.io/signoff"},"afterCreate/prod/smoke/job":{"started":"2027-01-02T12:59:30.943125974Z","done":"2027-01-02T12:59:32.020012956Z","created":true}}}'
  creationTimestamp: "2027-01-02T12:59:26Z"
  finalizers:
  - machine.cluster.x-k8s.io
  generation: 3
  labels:
    cluster.x-k8s.io/cluster-name: prod
    cluster.x-k8s.io/deployment-name: prod-md
    cluster.x-k8s.io/set-name: prod-md-7p5hx
    machine-template-hash: 1209791988-7p5hx
    rollout-gate.io/generation: "3"
    rollout-gate.io/guarded: "true"
    rollout-gate.io/placement: hinted
    rollout-gate.io/placement-group: capture-gp7tw-prod-md-3
    rollout-gate.io/role: replacement
    rollout-gate.io/unproven: "true"
    rollout-gate.node.cluster.x-k8s.io/generation: "3"
    rollout-gate.node.cluster.x-k8s.io/kubernetes-version: v1.33.2
  name: prod-md-7p5hx-cjzrf
  namespace: capture-gp7tw
  ownerReferences:
  - apiVersion: cluster.x-k8s.io/v1beta2
    blockOwnerDeletion: true
    controller: true
    kind: MachineSet
    name: prod-md-7p5hx
    uid: 9497b826-b8b6-442d-9c1e-10ba4420cb56
  resourceVersion: "1111"
  uid: 7f3ce6b3-dff7-4b0d-afb3-35c21ffe0fa4
spec:
  bootstrap:
    configRef:
      apiGroup: bootstrap.cluster.x-k8s.io
      kind: KubeadmConfig
      name: prod-md-7p5hx-cjzrf
    dataSecretName: prod-md-7p5hx-cjzrf
  clusterName: prod
  deletion:
    nodeDeletionTimeoutSeconds: 10
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: DevMachine
    name: prod-md-7p5hx-cjzrf
  providerID: lab://prod-md-7p5hx-cjzrf
  readinessGates:
  - conditionType: RolloutGatePassed
  version: v1.33.2
status:
  conditions:
  - lastTransitionTime: "2027-01-02T12:59:31Z"
    message: 'golive: not approved yet; run: kubectl rollout-gate approve prod-md-7p5hx-cjzrf
      --step golive -n capture-gp7tw'
    observedGeneration: 3
    reason: StepFailed
    status: "False"
    type: RolloutGatePassed
