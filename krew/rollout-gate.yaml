# "make dist" adds the version and the platforms, and writes the result to dist/.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: rollout-gate
spec:
  homepage: https://github.com/rollout-gate/rollout-gate
  shortDescription: See and steer Cluster API rollouts
  description: |
    rollout-gate keeps a Cluster API rollout from taking away working Machines
    faster than checked ones replace them. This plugin installs its server,
    shows why a rollout waits, and lets you pause, approve or override it.
    It also labels Machines with their rollout generation.
  caveats: |
    Point kubectl at a management cluster. "status", "check" and "label" work
    at once. To hold rollouts, the cluster needs the server. If you don't
    install that with Helm, run: kubectl rollout-gate install
    For tab completion, run once: kubectl rollout-gate completion
