# Health checks for Argo CD. This is a patch: applying it as a whole ConfigMap could drop your other settings.
#   kubectl -n argocd patch configmap argocd-cm --patch-file argocd-cm.yaml
# docs/gitops.md says what each health means, and which sync wave a gate belongs in.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.rollout-gate.io_RolloutGate: |
    local function current(kind)
      for _, c in ipairs((obj.status or {}).conditions or {}) do
        if c.type == kind and (c.observedGeneration == obj.metadata.generation or c.reason == "Uninstalled") then
          return c
        end
      end
    end

    local function judge(ready, settled)
      if ready == nil or settled == nil then
        return "Progressing", "waiting for the rollout-gate server to look at it"
      end
      if ready.reason == "SelectsNothing" then
        return "Healthy", ready.message -- Its Cluster may come in a later sync wave.
      end
      if ready.status == "False" then
        return "Degraded", ready.message
      end
      if settled.status ~= "False" then
        return "Healthy", settled.message
      end
      local healths = {Failing = "Degraded", Stalled = "Degraded", Paused = "Suspended", NeedsAction = "Suspended"}
      return healths[settled.reason] or "Progressing", settled.message
    end

    local ready = current("Ready")
    local status, message = judge(ready, current("Settled"))

    -- Argo CD applies a sync wave only when the earlier ones are Healthy. A gate that goes first mustn't keep the fix from being applied.
    local wave = tonumber((obj.metadata.annotations or {})["argocd.argoproj.io/sync-wave"] or "0") or 0
    if wave < 0 and status ~= "Healthy" and not (ready ~= nil and ready.reason == "Invalid") then
      return {status = "Healthy", message = status .. ", but later sync waves mustn't wait for it: " .. message}
    end
    return {status = status, message = message}

  # The same script. This form of key can't have a wildcard.
  resource.customizations.health.rollout-gate.io_FleetGate: |
    local function current(kind)
      for _, c in ipairs((obj.status or {}).conditions or {}) do
        if c.type == kind and (c.observedGeneration == obj.metadata.generation or c.reason == "Uninstalled") then
          return c
        end
      end
    end

    local function judge(ready, settled)
      if ready == nil or settled == nil then
        return "Progressing", "waiting for the rollout-gate server to look at it"
      end
      if ready.reason == "SelectsNothing" then
        return "Healthy", ready.message -- Its Cluster may come in a later sync wave.
      end
      if ready.status == "False" then
        return "Degraded", ready.message
      end
      if settled.status ~= "False" then
        return "Healthy", settled.message
      end
      local healths = {Failing = "Degraded", Stalled = "Degraded", Paused = "Suspended", NeedsAction = "Suspended"}
      return healths[settled.reason] or "Progressing", settled.message
    end

    local ready = current("Ready")
    local status, message = judge(ready, current("Settled"))

    -- Argo CD applies a sync wave only when the earlier ones are Healthy. A gate that goes first mustn't keep the fix from being applied.
    local wave = tonumber((obj.metadata.annotations or {})["argocd.argoproj.io/sync-wave"] or "0") or 0
    if wave < 0 and status ~= "Healthy" and not (ready ~= nil and ready.reason == "Invalid") then
      return {status = "Healthy", message = status .. ", but later sync waves mustn't wait for it: " .. message}
    end
    return {status = status, message = message}

  # This shows in an Application's tree, under the owner. It doesn't count towards the Application's health.
  resource.customizations.health.rollout-gate.io_MachineRollout: |
    local status = obj.status or {}
    local healths = {Progressing = "Progressing", Held = "Progressing", Paused = "Suspended", Stalled = "Degraded"}
    if status.failing and status.phase ~= "Paused" then
      return {status = "Degraded", message = status.message}
    end
    return {status = healths[status.phase or "Idle"] or "Healthy", message = status.message}
