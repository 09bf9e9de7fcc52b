# "make image" builds the static server first. It carries its own time zones and CA roots.
FROM scratch
COPY rollout-gate-webhook /
USER 65532:65532
ENTRYPOINT ["/rollout-gate-webhook"]
