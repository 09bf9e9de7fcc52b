# Keys for k9s. docs/monitoring.md says where to put this file, and lists the keys.
#
# k9s clears the screen when a command ends, so each command runs in a script that keeps the output there.
# Values reach a script only as arguments, never as script. k9s replaces its own variables in a script too, in any letter case,
# so a script can't have a variable such as "name" or "cluster".
# env hands on the kubeconfig that k9s was started with, which may be a list of files.
plugins:
  rollout-gate-status:
    shortCut: Shift-W
    description: Rollout status
    scopes: [clusters.cluster.x-k8s.io]
    command: env
    args:
      - KUBECONFIG=$KUBECONFIG
      - sh
      - -c
      # The first run leaves an error on the screen. At Ctrl-C k9s kills only its own child, so exec makes the watch that child.
      - &watch |
        "$@" && exec "$@" --watch
        printf '\nPress Enter to go back to k9s.'; read -r answer || true
      - sh
      - kubectl
      - rollout-gate
      - status
      - $NAME
      - --namespace=$NAMESPACE
      - --context=$CONTEXT

  rollout-gate-status-of-its-cluster:
    shortCut: Shift-W
    description: Rollout status
    scopes: [machinerollouts.rollout-gate.io, machines.cluster.x-k8s.io, machinedeployments.cluster.x-k8s.io, kubeadmcontrolplanes.controlplane.cluster.x-k8s.io]
    command: env
    args:
      - KUBECONFIG=$KUBECONFIG
      - sh
      - -c
      - *watch
      - sh
      - kubectl
      - rollout-gate
      - status
      - $COL-CLUSTER
      - --namespace=$NAMESPACE
      - --context=$CONTEXT

  rollout-gate-status-of-waves:
    shortCut: Shift-W
    description: Rollout status
    scopes: [fleetgates.rollout-gate.io]
    command: env
    args:
      - KUBECONFIG=$KUBECONFIG
      - sh
      - -c
      - *watch
      - sh
      - kubectl
      - rollout-gate
      - status
      - fleetgate/$NAME
      - --context=$CONTEXT

  rollout-gate-logs:
    shortCut: Shift-L
    description: Failing step's logs
    scopes: [machines.cluster.x-k8s.io]
    command: env
    args:
      - KUBECONFIG=$KUBECONFIG
      - sh
      - -c
      - |
        "$@"
        printf '\nPress Enter to go back to k9s.'; read -r answer || true
      - sh
      - kubectl
      - rollout-gate
      - logs
      - $NAME
      - --namespace=$NAMESPACE
      - --context=$CONTEXT

  rollout-gate-approve:
    shortCut: Shift-Y
    description: Approve a step
    scopes: [machines.cluster.x-k8s.io]
    dangerous: true
    command: env
    args:
      - KUBECONFIG=$KUBECONFIG
      - sh
      - -c
      # The first argument is the question. A flag whose value ends in ": " is a prompt, and gets the answer as its value.
      # k9s's own "confirm" would show this script, and k9s v0.50 ignores "inputs".
      - &act |
        printf '%s (y/N) ' "$1"; shift; read -r answer
        case $answer in y | Y | yes) ;; *) exit 0 ;; esac
        for word do
          case $word in --*=*': ')
            printf %s "${word#*=}"; read -r answer || exit 0
            word=${word%%=*}=$answer
          esac
          shift; set -- "$@" "$word"
        done
        "$@"
        printf '\nPress Enter to go back to k9s.'; read -r answer || true
      - sh
      - Approve a step for Machine $NAMESPACE/$NAME, in context $CONTEXT?
      - kubectl
      - rollout-gate
      - approve
      - $NAME
      - "--step=Step (leave it empty to list the steps): "
      - "--reason=Reason (optional): "
      - --namespace=$NAMESPACE
      - --context=$CONTEXT

  rollout-gate-approve-rollout:
    shortCut: Shift-Y
    description: Approve the rollout
    scopes: [machinedeployments.cluster.x-k8s.io, kubeadmcontrolplanes.controlplane.cluster.x-k8s.io]
    dangerous: true
    command: env
    args:
      - KUBECONFIG=$KUBECONFIG
      - sh
      - -c
      - *act
      - sh
      - Approve a step for the whole rollout of $NAMESPACE/$NAME, in context $CONTEXT?
      - kubectl
      - rollout-gate
      - approve
      - $COL-CLUSTER
      - $NAME
      - "--step=Step (leave it empty to list the steps): "
      - "--reason=Reason (optional): "
      - --namespace=$NAMESPACE
      - --context=$CONTEXT

  rollout-gate-approve-wave:
    shortCut: Shift-Y
    description: Approve a wave
    scopes: [fleetgates.rollout-gate.io]
    dangerous: true
    command: env
    args:
      - KUBECONFIG=$KUBECONFIG
      - sh
      - -c
      - *act
      - sh
      - Approve a wave of FleetGate $NAME, in context $CONTEXT?
      - kubectl
      - rollout-gate
      - approve
      - fleetgate/$NAME
      - "--wave=Wave (leave it empty for the wave that waits): "
      - "--reason=Reason (optional): "
      - --context=$CONTEXT

  rollout-gate-pause:
    shortCut: Shift-H
    description: Pause rollouts
    scopes: [clusters.cluster.x-k8s.io]
    dangerous: true
    command: env
    args:
      - KUBECONFIG=$KUBECONFIG
      - sh
      - -c
      - *act
      - sh
      - Pause the rollouts of Cluster $NAMESPACE/$NAME, in context $CONTEXT?
      - kubectl
      - rollout-gate
      - pause
      - $NAME
      - "--reason=Reason (optional): "
      - --namespace=$NAMESPACE
      - --context=$CONTEXT

  rollout-gate-pause-waves:
    shortCut: Shift-H
    description: Pause rollouts
    scopes: [fleetgates.rollout-gate.io]
    dangerous: true
    command: env
    args:
      - KUBECONFIG=$KUBECONFIG
      - sh
      - -c
      - *act
      - sh
      - Pause the rollouts of every Cluster of FleetGate $NAME, in context $CONTEXT?
      - kubectl
      - rollout-gate
      - pause
      - fleetgate/$NAME
      - "--reason=Reason (optional): "
      - --context=$CONTEXT

  rollout-gate-resume:
    shortCut: Shift-U
    description: Resume rollouts
    scopes: [clusters.cluster.x-k8s.io]
    dangerous: true
    command: env
    args:
      - KUBECONFIG=$KUBECONFIG
      - sh
      - -c
      - *act
      - sh
      - Resume the rollouts of Cluster $NAMESPACE/$NAME, in context $CONTEXT?
      - kubectl
      - rollout-gate
      - resume
      - $NAME
      - --namespace=$NAMESPACE
      - --context=$CONTEXT

  rollout-gate-resume-waves:
    shortCut: Shift-U
    description: Resume rollouts
    scopes: [fleetgates.rollout-gate.io]
    dangerous: true
    command: env
    args:
      - KUBECONFIG=$KUBECONFIG
      - sh
      - -c
      - *act
      - sh
      - Resume the rollouts of FleetGate $NAME, in context $CONTEXT?
      - kubectl
      - rollout-gate
      - resume
      - fleetgate/$NAME
      - --context=$CONTEXT
