---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  labels:
    clusterctl.cluster.x-k8s.io: ""
  name: machinerollouts.rollout-gate.io
spec:
  group: rollout-gate.io
  names:
    categories:
    - cluster-api
    kind: MachineRollout
    listKind: MachineRolloutList
    plural: machinerollouts
    shortNames:
    - mro
    singular: machinerollout
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterName
      name: Cluster
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.generation
      name: Generation
      type: integer
    - jsonPath: .status.outdated
      name: Outdated
      type: integer
    - jsonPath: .status.serving
      name: Serving
      type: integer
    - jsonPath: .status.floor
      name: Floor
      type: integer
    - jsonPath: .status.message
      name: Message
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          MachineRollout is the server's record of one owner: its generations, and how its rollout stands.
          It isn't meant to be edited.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: spec is what must survive a move or a restore.
            properties:
              clusterName:
                description: clusterName is the owner's Cluster.
                maxLength: 63
                minLength: 1
                type: string
              generations:
                description: generations are those that have Machines or may get one.
                items:
                  description: Generation says which new Machines belong to a generation.
                  properties:
                    expired:
                      description: expired names its Machines that were outdated by
                        their certificates. With any, it takes no more.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: set
                    number:
                      description: number is the value of its Machines' generation
                        label.
                      format: int64
                      minimum: 1
                      type: integer
                    placementGroup:
                      description: placementGroup is the group of its Machines.
                      maxLength: 63
                      type: string
                    placementMode:
                      description: |-
                        placementMode is Apply once a gate has asked for the group to be written into its InfraMachines,
                        and else Hint. Until it is set, the group is only claimed, and no Machine has it.
                      enum:
                      - Hint
                      - Apply
                      type: string
                    revision:
                      description: revision is the control plane's metadata.generation
                        at which source was last known to be right.
                      format: int64
                      minimum: 0
                      type: integer
                    source:
                      description: |-
                        source is what its Machines are made from: the name of a MachineDeployment's MachineSet,
                        or else a digest of the owner's template.
                      maxLength: 253
                      type: string
                    unlabelled:
                      description: unlabelled names the control-plane Machines that
                        were given this number and have yet to get its label.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: set
                  required:
                  - number
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - number
                x-kubernetes-list-type: map
              incumbentGenerations:
                description: incumbentGenerations are those that the running or next
                  rollout replaces.
                items:
                  format: int64
                  type: integer
                type: array
                x-kubernetes-list-type: set
              lastGeneration:
                description: lastGeneration is the highest generation ever given out.
                format: int64
                minimum: 0
                type: integer
              lastRollout:
                description: lastRollout is the highest number that a rollout was
                  ever given.
                format: int64
                minimum: 0
                type: integer
              namespace:
                description: namespace has the labels by which FleetGates select the
                  owner's namespace. It is unset if there are none.
                properties:
                  labels:
                    additionalProperties:
                      type: string
                    description: labels are those that FleetGates select by.
                    type: object
                  uid:
                    description: uid is that of the namespace which had the labels.
                    type: string
                required:
                - uid
                type: object
              oldNodes:
                description: oldNodes is the baseline of the running rollout.
                properties:
                  conditions:
                    description: conditions are the statuses of Node conditions, as
                      type=status.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: set
                  csiDrivers:
                    description: csiDrivers were registered.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: set
                  daemonSets:
                    description: daemonSets had a Pod that worked.
                    items:
                      description: NamespacedName names an object of a workload cluster
                        as namespace/name.
                      maxLength: 317
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?/[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                      type: string
                    type: array
                    x-kubernetes-list-type: set
                  draDrivers:
                    description: draDrivers published devices for the Node.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: set
                  generations:
                    description: generations are those of the incumbents that it was
                      inferred from.
                    items:
                      format: int64
                      type: integer
                    type: array
                    x-kubernetes-list-type: set
                  liveConditions:
                    description: liveConditions are the types of condition that had
                      a recent heartbeat. A new Node must report them.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: set
                  minority:
                    additionalProperties:
                      format: int32
                      type: integer
                    description: |-
                      minority counts the Nodes that had something which most did not have. It keeps that out of
                      the baseline when those Nodes are the last ones left.
                    type: object
                    x-kubernetes-map-type: atomic
                  nodes:
                    description: nodes is the most old Nodes that were compared at
                      one time.
                    format: int32
                    minimum: 0
                    type: integer
                  resources:
                    description: resources are the extended resources that were allocatable.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: set
                  staticPods:
                    description: staticPods worked. Each is named without the Node's
                      name at its end.
                    items:
                      description: NamespacedName names an object of a workload cluster
                        as namespace/name.
                      maxLength: 317
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?/[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                      type: string
                    type: array
                    x-kubernetes-list-type: set
                  taints:
                    description: taints are the NoSchedule and NoExecute taints that
                      a new Node may have too, as key:effect.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: set
                  workloads:
                    additionalProperties:
                      format: int32
                      type: integer
                    description: |-
                      workloads has the revisions of workloads that worked on an old Node, and how many of
                      their Pods worked in the whole cluster.
                    maxProperties: 4000
                    type: object
                    x-kubernetes-map-type: atomic
                type: object
              owner:
                description: owner is the object whose Machines this record is about.
                properties:
                  kind:
                    description: |-
                      kind is KubeadmControlPlane, MachineDeployment or MachineSet. It is Cluster on the record that keeps
                      the upgrades of a Cluster whose control plane is of another provider.
                    maxLength: 63
                    minLength: 1
                    type: string
                  name:
                    description: name is the owner's name.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - kind
                - name
                type: object
                x-kubernetes-validations:
                - message: is immutable
                  rule: self == oldSelf
              picked:
                description: |-
                  picked names the replacements that a scaler picked for removal before they had served. Each raises
                  the floor by one while the rollout waits for new Machines, so that no working Machine goes in its place.
                items:
                  maxLength: 253
                  type: string
                maxItems: 1000
                type: array
                x-kubernetes-list-type: set
              rollout:
                description: rollout is the one that runs. It is unset at rest.
                properties:
                  canaries:
                    description: 'canaries has an entry for each step with oncePer:
                      Rollout that a Machine has reached.'
                    items:
                      description: Canary is the Machine that does a step for its
                        whole rollout.
                      properties:
                        doneTime:
                          description: doneTime is when the step passed. It is unset
                            until then.
                          format: date-time
                          type: string
                        machine:
                          description: machine is the Machine's name.
                          maxLength: 253
                          minLength: 1
                          type: string
                        step:
                          description: step names the step as phase/gate/name/kind.
                          maxLength: 400
                          minLength: 1
                          type: string
                      required:
                      - machine
                      - step
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - step
                    x-kubernetes-list-type: map
                  causes:
                    description: causes are what made previousGeneration outdated.
                    items:
                      description: RolloutCause is why Cluster API replaces Machines.
                      enum:
                      - Version
                      - Infrastructure
                      - Bootstrap
                      - FailureDomain
                      - RolloutAfter
                      - Certificates
                      - Rollback
                      - Other
                      type: string
                    maxItems: 8
                    type: array
                    x-kubernetes-list-type: set
                  generation:
                    description: generation is the one that it rolls towards. It is
                      unset until that has a Machine.
                    format: int64
                    minimum: 1
                    type: integer
                  number:
                    description: number is higher than that of each earlier rollout
                      of the owner.
                    format: int64
                    minimum: 1
                    type: integer
                  previousGeneration:
                    description: previousGeneration is the newest one that it replaces.
                    format: int64
                    minimum: 1
                    type: integer
                required:
                - number
                type: object
              turn:
                description: turn is where the owner's latest change stands in the
                  waves. It is unset unless a FleetGate's wave has the Cluster.
                properties:
                  afterFailure:
                    description: afterFailure is true if the change came while the
                      owner's new Machines failed. It may be their fix, also if it
                      isn't exempt.
                    type: boolean
                  amends:
                    description: amends is true if the change came while another one
                      waited. A Kubernetes version then doesn't name all of it.
                    type: boolean
                  begun:
                    description: begun is true if the owner has had a turn since it
                      last finished a rollout.
                    type: boolean
                  current:
                    description: current is the latest change. A rollback keeps the
                      ID of the change that it takes back.
                    properties:
                      content:
                        description: content is like Turn.source, but digests what
                          the templates contain. A ClusterClass names its copies of
                          them anew each time.
                        maxLength: 64
                        type: string
                      id:
                        description: id is the Cluster's rollout-gate.io/change at
                          that time.
                        maxLength: 256
                        type: string
                    type: object
                  exempt:
                    description: exempt says why the change waits for no wave.
                    enum:
                    - Rollback
                    - Fix
                    - Upgrade
                    type: string
                  failed:
                    description: failed is true from when a new Machine fails until
                      the new Machines pass again.
                    type: boolean
                  finished:
                    description: finished are the changes that the owner has run,
                      newest first. A return to one of them is a rollback.
                    items:
                      description: OwnerChange is what an owner made its Machines
                        from.
                      properties:
                        content:
                          description: content is like Turn.source, but digests what
                            the templates contain. A ClusterClass names its copies
                            of them anew each time.
                          maxLength: 64
                          type: string
                        id:
                          description: id is the Cluster's rollout-gate.io/change
                            at that time.
                          maxLength: 256
                          type: string
                      type: object
                    maxItems: 4
                    type: array
                    x-kubernetes-list-type: atomic
                  fleetGate:
                    description: fleetGate is the FleetGate that orders the owner's
                      Cluster.
                    maxLength: 63
                    type: string
                  message:
                    description: message says what the change waits for, or in Audit
                      mode what it would wait for. It names no other Cluster.
                    maxLength: 400
                    type: string
                  since:
                    description: since is when the server first saw the change.
                    format: date-time
                    type: string
                  soakSince:
                    description: soakSince is when the rollout finished, or when its
                      Nodes last recovered.
                    format: date-time
                    type: string
                  source:
                    description: source is a digest of the owner's version, the names
                      of its templates, and a rollout.after that has come.
                    maxLength: 64
                    type: string
                  state:
                    description: state is about the spec whose digest is in source.
                      Any other spec waits.
                    enum:
                    - Waiting
                    - Going
                    - Stopped
                    - Done
                    type: string
                  watched:
                    description: watched is true while the Nodes of the finished rollout
                      stay checked.
                    type: boolean
                  wave:
                    description: wave is the Cluster's wave.
                    maxLength: 63
                    type: string
                required:
                - fleetGate
                - state
                - wave
                type: object
              upgrade:
                description: upgrade is the Kubernetes version that was asked for
                  and isn't written yet.
                properties:
                  change:
                    description: |-
                      change is the rollout-gate.io/change that the last denied write would have given the Cluster, if it would have changed it.
                      The waves judge the version under that name. It is empty if the write would have removed the name.
                    maxLength: 256
                    type: string
                  from:
                    description: from is the version that was specified then.
                    maxLength: 256
                    minLength: 1
                    type: string
                  requestedAt:
                    description: requestedAt is when it was first asked for.
                    format: date-time
                    type: string
                  requestedBy:
                    description: requestedBy is the user whose write made the request.
                      It is empty if prepare-version did.
                    maxLength: 256
                    type: string
                  sentAt:
                    description: sentAt is when a write last asked for it, to within
                      an hour. Without prepare-version, the request lapses a day later.
                    format: date-time
                    type: string
                  turn:
                    description: turn is where the version stands in the waves. It
                      is unset unless a FleetGate's wave has the Cluster.
                    properties:
                      askedAt:
                        description: askedAt is when a write last asked for a place
                          in the wave. The place is kept for a minute.
                        format: date-time
                        type: string
                      message:
                        description: message says what the version waits for, or in
                          Audit mode what it would wait for. It names no other Cluster.
                        maxLength: 400
                        type: string
                      state:
                        description: state is Waiting, Open, Asked or Going.
                        enum:
                        - Waiting
                        - Open
                        - Asked
                        - Going
                        type: string
                    required:
                    - state
                    type: object
                  version:
                    description: version is the version that was asked for.
                    maxLength: 256
                    minLength: 1
                    type: string
                  writtenAt:
                    description: writtenAt is when the version was seen written. Only
                      steps that audit still run then.
                    format: date-time
                    type: string
                required:
                - from
                - requestedAt
                - version
                type: object
              usedAcceptances:
                description: usedAcceptances are the latest acceptances that have
                  counted in a rollout towards one of the generations.
                items:
                  description: UsedAcceptance ties an acceptance to the rollout in
                    which it counted, so that it counts in no other.
                  properties:
                    generation:
                      description: generation is the one that the acceptance names.
                      format: int64
                      minimum: 1
                      type: integer
                    name:
                      description: name is a difference, or machine/<machine>/<step>.
                      maxLength: 600
                      minLength: 1
                      type: string
                    reason:
                      description: reason is the start of the person's reason.
                      maxLength: 200
                      type: string
                    rollout:
                      description: rollout is the rollout's number. It is unset for
                        a rollout that had none.
                      format: int64
                      minimum: 1
                      type: integer
                  required:
                  - generation
                  - name
                  type: object
                maxItems: 128
                type: array
                x-kubernetes-list-type: atomic
            required:
            - clusterName
            - owner
            type: object
          status:
            description: status is how the rollout stands.
            properties:
              audit:
                description: audit is what auditing gates would have held in the running
                  or last rollout.
                properties:
                  message:
                    description: message is the last of those denials.
                    type: string
                  wouldHaveHeld:
                    description: wouldHaveHeld counts the deletions that they would
                      have denied.
                    format: int32
                    type: integer
                type: object
              conditions:
                description: conditions are RollingOut, Held and Stalled.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              drains:
                description: drains is whether the Pods that the running rollout evicted
                  have come up again.
                properties:
                  landedOn:
                    description: |-
                      landedOn is the generation under which evicted Pods last came up. Until that is the
                      generation that rolls out, one Node is drained at a time.
                    format: int64
                    type: integer
                  noWorkloads:
                    description: noWorkloads is true while the old Nodes have no workload
                      to wait for.
                    type: boolean
                  observed:
                    description: observed is a digest of the old Machines that were
                      not leaving when the verdict was made.
                    maxLength: 64
                    type: string
                  outdated:
                    description: |-
                      outdated is how many outdated Machines there were when the verdict last passed. While it waits,
                      no more of them go than the owner's strategy replaces at once.
                    format: int32
                    type: integer
                  since:
                    description: since is when the latest drains began.
                    format: date-time
                    type: string
                  spare:
                    description: spare names the first outdated replacements that
                      run no Pod of a workload that is waited for. They may go to
                      make room for a fix.
                    items:
                      maxLength: 253
                      type: string
                    maxItems: 8
                    type: array
                    x-kubernetes-list-type: set
                  verdict:
                    description: verdict is True while every Pod that the rollout
                      evicted works again.
                    properties:
                      message:
                        description: message names the step that doesn't pass, and
                          why.
                        type: string
                      reason:
                        description: reason is one of the reasons of the RolloutGatePassed
                          condition.
                        type: string
                      status:
                        description: status is True when every enforced step passes.
                        enum:
                        - "True"
                        - "False"
                        - Unknown
                        type: string
                      step:
                        description: step is the step that doesn't pass.
                        properties:
                          auditReason:
                            description: auditReason is StepFailed, StepWaiting or
                              StepUnknown. It is set only for a step that audits.
                            maxLength: 63
                            type: string
                          canary:
                            description: canary is the other Machine that does the
                              step for the whole rollout, if that is what the step
                              waits for.
                            maxLength: 253
                            type: string
                          differences:
                            description: differences are the first of the differences
                              from the baseline that keep the step from passing.
                            items:
                              description: |-
                                Difference names one way in which a new Node may differ from the baseline, as KIND/NAME. The kinds are
                                daemonset, static-pod and workload, each with namespace/name, and csi, resource, dra, taint and condition.
                              maxLength: 330
                              type: string
                            maxItems: 10
                            type: array
                            x-kubernetes-list-type: set
                          job:
                            description: job is the step's Job in the workload cluster,
                              as namespace/name.
                            maxLength: 317
                            type: string
                          name:
                            description: name is the step's name, as gate/step where
                              that is ambiguous.
                            maxLength: 317
                            type: string
                          pod:
                            description: pod is the Pod that makes the step fail,
                              if one does.
                            properties:
                              container:
                                description: container is the one that has crashed
                                  or can't start.
                                maxLength: 63
                                type: string
                              exitCode:
                                description: exitCode is that of the container's last
                                  run.
                                format: int32
                                type: integer
                              message:
                                description: |-
                                  message is the kubelet's reason for that exit, such as OOMKilled. With no exitCode, it is why the
                                  scheduler or the kubelet doesn't run the Pod.
                                maxLength: 400
                                type: string
                              name:
                                description: name is the Pod's namespace/name. It
                                  is unset for a DaemonSet's failed Pod, which is
                                  replaced again and again.
                                maxLength: 317
                                type: string
                            type: object
                          until:
                            description: until is when the step will pass if nothing
                              changes. It is set while only a soak or stableFor is
                              left to wait for.
                            format: date-time
                            type: string
                        required:
                        - name
                        type: object
                    required:
                    - reason
                    - status
                    type: object
                required:
                - verdict
                type: object
              failing:
                description: |-
                  failing is true while the rollout waits for an enforced step that fails, and not only for steps that wait.
                  Outside a rollout, it is true while such a step fails for a Machine that has never passed.
                type: boolean
              floor:
                description: floor is how many must be left serving. It is unset when
                  no gate selects the owner.
                format: int32
                type: integer
              gates:
                description: gates names the gates that select the owner. That of
                  a FleetGate is fleetgate/NAME.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
              generation:
                description: generation is the newest generation with a Machine that
                  is up to date.
                format: int64
                type: integer
              history:
                description: history is the recent rollouts, newest first.
                items:
                  description: RecentRollout is a rollout towards one generation.
                    A further change before it ends starts another.
                  properties:
                    accepted:
                      description: accepted are the first differences and Machines
                        that were accepted for it.
                      items:
                        description: Acceptance is a difference, or a Machine's failing
                          step, that a person accepted for one rollout.
                        properties:
                          name:
                            description: name is a difference, or machine/<machine>/<step>.
                            maxLength: 600
                            minLength: 1
                            type: string
                          reason:
                            description: reason is the start of the person's reason.
                            maxLength: 200
                            type: string
                        required:
                        - name
                        type: object
                      maxItems: 32
                      type: array
                      x-kubernetes-list-type: atomic
                    audit:
                      description: audit is what the gates and steps that only audit
                        would have done about it. It is unset if there were none.
                      properties:
                        beforeDelete:
                          description: beforeDelete is the worst that the beforeDelete
                            steps have said of an old Machine. It is dropped when
                            the result is final.
                          properties:
                            machine:
                              description: machine is the Machine's name.
                              maxLength: 253
                              minLength: 1
                              type: string
                            verdict:
                              description: verdict is the last one that was known.
                              properties:
                                message:
                                  description: message names the step that doesn't
                                    pass, and why.
                                  type: string
                                reason:
                                  description: reason is one of the reasons of the
                                    RolloutGatePassed condition.
                                  type: string
                                status:
                                  description: status is True when every enforced
                                    step passes.
                                  enum:
                                  - "True"
                                  - "False"
                                  - Unknown
                                  type: string
                                step:
                                  description: step is the step that doesn't pass.
                                  properties:
                                    auditReason:
                                      description: auditReason is StepFailed, StepWaiting
                                        or StepUnknown. It is set only for a step
                                        that audits.
                                      maxLength: 63
                                      type: string
                                    canary:
                                      description: canary is the other Machine that
                                        does the step for the whole rollout, if that
                                        is what the step waits for.
                                      maxLength: 253
                                      type: string
                                    differences:
                                      description: differences are the first of the
                                        differences from the baseline that keep the
                                        step from passing.
                                      items:
                                        description: |-
                                          Difference names one way in which a new Node may differ from the baseline, as KIND/NAME. The kinds are
                                          daemonset, static-pod and workload, each with namespace/name, and csi, resource, dra, taint and condition.
                                        maxLength: 330
                                        type: string
                                      maxItems: 10
                                      type: array
                                      x-kubernetes-list-type: set
                                    job:
                                      description: job is the step's Job in the workload
                                        cluster, as namespace/name.
                                      maxLength: 317
                                      type: string
                                    name:
                                      description: name is the step's name, as gate/step
                                        where that is ambiguous.
                                      maxLength: 317
                                      type: string
                                    pod:
                                      description: pod is the Pod that makes the step
                                        fail, if one does.
                                      properties:
                                        container:
                                          description: container is the one that has
                                            crashed or can't start.
                                          maxLength: 63
                                          type: string
                                        exitCode:
                                          description: exitCode is that of the container's
                                            last run.
                                          format: int32
                                          type: integer
                                        message:
                                          description: |-
                                            message is the kubelet's reason for that exit, such as OOMKilled. With no exitCode, it is why the
                                            scheduler or the kubelet doesn't run the Pod.
                                          maxLength: 400
                                          type: string
                                        name:
                                          description: name is the Pod's namespace/name.
                                            It is unset for a DaemonSet's failed Pod,
                                            which is replaced again and again.
                                          maxLength: 317
                                          type: string
                                      type: object
                                    until:
                                      description: until is when the step will pass
                                        if nothing changes. It is set while only a
                                        soak or stableFor is left to wait for.
                                      format: date-time
                                      type: string
                                  required:
                                  - name
                                  type: object
                              required:
                              - reason
                              - status
                              type: object
                          required:
                          - machine
                          - verdict
                          type: object
                        delays:
                          description: delays are the first things that the rollout
                            would have waited for.
                          items:
                            description: AuditDelay is something that a rollout would
                              have waited for.
                            properties:
                              reason:
                                description: reason is WaitingForSteps, WaitingForWave,
                                  Paused, OutsideWindow or TooManyDeleting, or StepFailed
                                  for a step that failed and recovered.
                                maxLength: 63
                                minLength: 1
                                type: string
                              step:
                                description: step is the step that didn't pass, if
                                  it was one.
                                maxLength: 317
                                type: string
                            required:
                            - reason
                            type: object
                          maxItems: 16
                          type: array
                          x-kubernetes-list-type: atomic
                        endTime:
                          description: endTime is when the result became final. That
                            may be after the rollout's end, since its new Machines
                            are checked until they pass or fail.
                          format: date-time
                          type: string
                        machine:
                          description: machine is a Machine for which that is so.
                          maxLength: 253
                          type: string
                        message:
                          description: message says why the rollout would have been
                            stopped, or what is not known.
                          maxLength: 400
                          type: string
                        result:
                          description: result may change until endTime is set.
                          enum:
                          - Checking
                          - Stopped
                          - Delayed
                          - NotHeld
                          - Unknown
                          type: string
                        since:
                          description: since is when the step began to fail, or to
                            be checked.
                          format: date-time
                          type: string
                        step:
                          description: step is the step that fails, or that is not
                            known to pass.
                          maxLength: 317
                          type: string
                      required:
                      - result
                      type: object
                    causes:
                      description: causes are what made previousGeneration outdated.
                      items:
                        description: RolloutCause is why Cluster API replaces Machines.
                        enum:
                        - Version
                        - Infrastructure
                        - Bootstrap
                        - FailureDomain
                        - RolloutAfter
                        - Certificates
                        - Rollback
                        - Other
                        type: string
                      maxItems: 8
                      type: array
                      x-kubernetes-list-type: set
                    endTime:
                      description: endTime is when the server saw it end.
                      format: date-time
                      type: string
                    generation:
                      description: generation is the one that it rolls out. It is
                        unset until that has a Machine.
                      format: int64
                      minimum: 1
                      type: integer
                    holds:
                      description: holds lists what held the rollout, and for how
                        long. Once the list is full, further causes are added to its
                        last entry.
                      items:
                        description: Hold is all the time for which one thing held
                          a rollout.
                        properties:
                          reason:
                            description: reason is one of the reasons of the Held
                              condition, or Other.
                            maxLength: 63
                            minLength: 1
                            type: string
                          seconds:
                            description: seconds is the total of the periods that
                              have ended.
                            format: int64
                            minimum: 0
                            type: integer
                          since:
                            description: since is when the current period began, if
                              there is one. That period isn't included in seconds.
                            format: date-time
                            type: string
                          step:
                            description: step is the step that didn't pass, if it
                              was one.
                            maxLength: 317
                            type: string
                        required:
                        - reason
                        type: object
                      maxItems: 16
                      type: array
                      x-kubernetes-list-type: atomic
                    number:
                      description: number is the one that it had in spec.rollout.
                        It is unset for a rollout that had none.
                      format: int64
                      minimum: 1
                      type: integer
                    outcome:
                      description: outcome is how it ended, or Running.
                      enum:
                      - Running
                      - Completed
                      - Superseded
                      - RolledBack
                      type: string
                    overrides:
                      description: overrides are the first Machines that were exempted
                        from its gates.
                      items:
                        description: Override is a Machine that a person exempted
                          from every gate.
                        properties:
                          machine:
                            description: machine is the Machine's name.
                            maxLength: 253
                            minLength: 1
                            type: string
                          reason:
                            description: reason is the start of the person's reason.
                            maxLength: 200
                            type: string
                        required:
                        - machine
                        type: object
                      maxItems: 20
                      type: array
                      x-kubernetes-list-map-keys:
                      - machine
                      x-kubernetes-list-type: map
                    previousGeneration:
                      description: previousGeneration is the newest one that it replaces.
                      format: int64
                      minimum: 1
                      type: integer
                    previousTemplates:
                      description: previousTemplates are those of previousGeneration,
                        as far as the server could read them.
                      properties:
                        bootstrap:
                          description: bootstrap is the name of the bootstrap template.
                            A control plane has none.
                          maxLength: 253
                          type: string
                        infrastructure:
                          description: infrastructure is the name of the infrastructure
                            provider's machine template.
                          maxLength: 253
                          type: string
                      type: object
                    previousVersion:
                      description: previousVersion is the Kubernetes version of previousGeneration.
                      maxLength: 256
                      type: string
                    startTime:
                      description: startTime is when the server saw it begin.
                      format: date-time
                      type: string
                    templates:
                      description: templates are those that it rolls out.
                      properties:
                        bootstrap:
                          description: bootstrap is the name of the bootstrap template.
                            A control plane has none.
                          maxLength: 253
                          type: string
                        infrastructure:
                          description: infrastructure is the name of the infrastructure
                            provider's machine template.
                          maxLength: 253
                          type: string
                      type: object
                    version:
                      description: version is the Kubernetes version that it rolls
                        out.
                      maxLength: 256
                      type: string
                  required:
                  - outcome
                  - startTime
                  type: object
                maxItems: 10
                type: array
                x-kubernetes-list-type: atomic
              message:
                description: message is what the rollout waits for.
                type: string
              outdated:
                description: outdated is how many Machines Cluster API means to replace,
                  deleting ones included.
                format: int32
                type: integer
              phase:
                description: phase sums up the conditions.
                enum:
                - Idle
                - Progressing
                - Held
                - Paused
                - Stalled
                type: string
              recheck:
                description: |-
                  recheck is the last time that a webhook asked for the steps to run again, because it had just
                  started and a Node may have broken while no server watched.
                properties:
                  state:
                    description: state is whether they have run since.
                    enum:
                    - Wanted
                    - Done
                    type: string
                  time:
                    description: time is when it entered that state.
                    format: date-time
                    type: string
                required:
                - state
                - time
                type: object
              replicas:
                description: replicas is how many Machines the owner asks for.
                format: int32
                type: integer
              requests:
                description: requests are the deletions that were asked for and denied.
                items:
                  description: DeletionRequest is a deletion that was denied, kept
                    so that the server can wake the caller.
                  properties:
                    beforeDelete:
                      description: beforeDelete is the verdict of the beforeDelete
                        steps. It is unset until they have run.
                      properties:
                        message:
                          description: message names the step that doesn't pass, and
                            why.
                          type: string
                        reason:
                          description: reason is one of the reasons of the RolloutGatePassed
                            condition.
                          type: string
                        status:
                          description: status is True when every enforced step passes.
                          enum:
                          - "True"
                          - "False"
                          - Unknown
                          type: string
                        step:
                          description: step is the step that doesn't pass.
                          properties:
                            auditReason:
                              description: auditReason is StepFailed, StepWaiting
                                or StepUnknown. It is set only for a step that audits.
                              maxLength: 63
                              type: string
                            canary:
                              description: canary is the other Machine that does the
                                step for the whole rollout, if that is what the step
                                waits for.
                              maxLength: 253
                              type: string
                            differences:
                              description: differences are the first of the differences
                                from the baseline that keep the step from passing.
                              items:
                                description: |-
                                  Difference names one way in which a new Node may differ from the baseline, as KIND/NAME. The kinds are
                                  daemonset, static-pod and workload, each with namespace/name, and csi, resource, dra, taint and condition.
                                maxLength: 330
                                type: string
                              maxItems: 10
                              type: array
                              x-kubernetes-list-type: set
                            job:
                              description: job is the step's Job in the workload cluster,
                                as namespace/name.
                              maxLength: 317
                              type: string
                            name:
                              description: name is the step's name, as gate/step where
                                that is ambiguous.
                              maxLength: 317
                              type: string
                            pod:
                              description: pod is the Pod that makes the step fail,
                                if one does.
                              properties:
                                container:
                                  description: container is the one that has crashed
                                    or can't start.
                                  maxLength: 63
                                  type: string
                                exitCode:
                                  description: exitCode is that of the container's
                                    last run.
                                  format: int32
                                  type: integer
                                message:
                                  description: |-
                                    message is the kubelet's reason for that exit, such as OOMKilled. With no exitCode, it is why the
                                    scheduler or the kubelet doesn't run the Pod.
                                  maxLength: 400
                                  type: string
                                name:
                                  description: name is the Pod's namespace/name. It
                                    is unset for a DaemonSet's failed Pod, which is
                                    replaced again and again.
                                  maxLength: 317
                                  type: string
                              type: object
                            until:
                              description: until is when the step will pass if nothing
                                changes. It is set while only a soak or stableFor
                                is left to wait for.
                              format: date-time
                              type: string
                          required:
                          - name
                          type: object
                      required:
                      - reason
                      - status
                      type: object
                    cause:
                      description: cause is why the Machine was to go, as far as can
                        be told.
                      enum:
                      - Outdated
                      - Other
                      type: string
                    leaving:
                      description: leaving names the Cluster's Machines that the verdict
                        took as gone. It lapses when another one leaves.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: set
                    machine:
                      description: machine is the Machine's name.
                      type: string
                    state:
                      description: state is what became of the request.
                      enum:
                      - Held
                      - Released
                      - Withdrawn
                      type: string
                    time:
                      description: time is when it entered that state.
                      format: date-time
                      type: string
                    uid:
                      description: uid is the Machine's UID.
                      type: string
                  required:
                  - cause
                  - machine
                  - state
                  - time
                  - uid
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - uid
                x-kubernetes-list-type: map
              reservations:
                description: reservations are the deletions that were admitted lately,
                  which a cache may not show on the Machine yet.
                items:
                  description: Reservation keeps an admitted deletion from being counted
                    twice.
                  properties:
                    machine:
                      description: machine is the Machine's name.
                      type: string
                    time:
                      description: time is when the deletion was admitted. The reservation
                        lapses 45 seconds later.
                      format: date-time
                      type: string
                    uid:
                      description: uid is the Machine's UID.
                      type: string
                  required:
                  - machine
                  - time
                  - uid
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - uid
                x-kubernetes-list-type: map
              serving:
                description: serving is how many Machines count towards the floor.
                format: int32
                type: integer
              soaked:
                description: soaked is the time since waitingSince that went into
                  soaks and stableFor. It doesn't count towards the progressDeadline.
                properties:
                  seconds:
                    description: seconds is the total of the periods that have ended.
                    format: int64
                    minimum: 0
                    type: integer
                  since:
                    description: since is when the current period began, if there
                      is one.
                    format: date-time
                    type: string
                type: object
              upgrade:
                description: upgrade is how the steps stand for the version that was
                  asked for.
                properties:
                  addonProblems:
                    description: addonProblems are the versions, running or requested,
                      whose add-ons aren't all applied.
                    items:
                      description: AddonProblem is why a version's add-ons aren't
                        all applied.
                      properties:
                        message:
                          description: 'message is "<add-on>: <why>".'
                          maxLength: 1024
                          type: string
                        version:
                          description: version is the Kubernetes version.
                          maxLength: 256
                          type: string
                      required:
                      - message
                      - version
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-map-keys:
                    - version
                    x-kubernetes-list-type: map
                  request:
                    description: request is what was found for spec.upgrade.
                    properties:
                      checkedAt:
                        description: checkedAt is when the result last changed, or
                          was confirmed for a write. An old pass is confirmed before
                          it is trusted.
                        format: date-time
                        type: string
                      observed:
                        description: observed is a digest of the request and the gates
                          that were checked. With any others, this check says nothing.
                        maxLength: 64
                        type: string
                      steps:
                        description: steps are those that were reached, in order.
                        items:
                          description: StepStatus is what one step found.
                          properties:
                            message:
                              description: message is why it doesn't pass.
                              maxLength: 400
                              type: string
                            name:
                              description: name is the step's name, as gate/step where
                                that is ambiguous.
                              maxLength: 294
                              type: string
                            reason:
                              description: reason is Passed, StepFailed, StepWaiting
                                or StepUnknown.
                              maxLength: 63
                              type: string
                            status:
                              description: status is True when the step passes, and
                                Unknown when it can't be checked.
                              enum:
                              - "True"
                              - "False"
                              - Unknown
                              type: string
                          required:
                          - name
                          - status
                          type: object
                        maxItems: 256
                        type: array
                        x-kubernetes-list-type: atomic
                      verdict:
                        description: verdict is True when the add-ons are applied
                          and every enforced step passes.
                        properties:
                          message:
                            description: message names the step that doesn't pass,
                              and why.
                            type: string
                          reason:
                            description: reason is one of the reasons of the RolloutGatePassed
                              condition.
                            type: string
                          status:
                            description: status is True when every enforced step passes.
                            enum:
                            - "True"
                            - "False"
                            - Unknown
                            type: string
                          step:
                            description: step is the step that doesn't pass.
                            properties:
                              auditReason:
                                description: auditReason is StepFailed, StepWaiting
                                  or StepUnknown. It is set only for a step that audits.
                                maxLength: 63
                                type: string
                              canary:
                                description: canary is the other Machine that does
                                  the step for the whole rollout, if that is what
                                  the step waits for.
                                maxLength: 253
                                type: string
                              differences:
                                description: differences are the first of the differences
                                  from the baseline that keep the step from passing.
                                items:
                                  description: |-
                                    Difference names one way in which a new Node may differ from the baseline, as KIND/NAME. The kinds are
                                    daemonset, static-pod and workload, each with namespace/name, and csi, resource, dra, taint and condition.
                                  maxLength: 330
                                  type: string
                                maxItems: 10
                                type: array
                                x-kubernetes-list-type: set
                              job:
                                description: job is the step's Job in the workload
                                  cluster, as namespace/name.
                                maxLength: 317
                                type: string
                              name:
                                description: name is the step's name, as gate/step
                                  where that is ambiguous.
                                maxLength: 317
                                type: string
                              pod:
                                description: pod is the Pod that makes the step fail,
                                  if one does.
                                properties:
                                  container:
                                    description: container is the one that has crashed
                                      or can't start.
                                    maxLength: 63
                                    type: string
                                  exitCode:
                                    description: exitCode is that of the container's
                                      last run.
                                    format: int32
                                    type: integer
                                  message:
                                    description: |-
                                      message is the kubelet's reason for that exit, such as OOMKilled. With no exitCode, it is why the
                                      scheduler or the kubelet doesn't run the Pod.
                                    maxLength: 400
                                    type: string
                                  name:
                                    description: name is the Pod's namespace/name.
                                      It is unset for a DaemonSet's failed Pod, which
                                      is replaced again and again.
                                    maxLength: 317
                                    type: string
                                type: object
                              until:
                                description: until is when the step will pass if nothing
                                  changes. It is set while only a soak or stableFor
                                  is left to wait for.
                                format: date-time
                                type: string
                            required:
                            - name
                            type: object
                        required:
                        - reason
                        - status
                        type: object
                      version:
                        description: version is that of the request.
                        maxLength: 256
                        type: string
                    required:
                    - checkedAt
                    - observed
                    - verdict
                    - version
                    type: object
                type: object
              waitingSince:
                description: waitingSince is when the rollout last made progress,
                  while it waits for a step or a Node.
                format: date-time
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
