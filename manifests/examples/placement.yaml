# Three control-plane Machines on three hosts fill a strict placement group, so a rollout's fourth
# can't be placed. With two groups, each generation takes the one that the last has left.
#
# Make the groups first, and leave the placement field out of the machine template: a field
# that is set is kept. For an InfraMachine kind that isn't built in, name its field:
#
#   field: spec.placement.groupName
apiVersion: rollout-gate.io/v1alpha1
kind: RolloutGate
metadata:
  name: placement
spec:
  clusterName: prod
  placement:
    controlPlane:
      groups: [pg-a, pg-b]
      mode: Apply
    # The workers are only labelled, for tooling that makes a group of each name.
    workers:
      nameTemplate: "{{ .cluster.name }}-{{ .owner.name }}-{{ .generation }}"
