# A patch for Argo CD's own ConfigMap, to give to kustomize or to:
#   kubectl patch configmap argocd-cm --namespace argocd --patch-file health-checks.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.brokerconfig.dev_BrokerCluster: &check |
    local status = obj.status or {}
    local holds, ready = {}, nil
    for _, condition in ipairs(status.conditions or {}) do
      if condition.status == "True" then holds[condition.type] = condition end
      if condition.type == "Ready" then ready = condition end
    end

    local function health(state, condition)
      return {status = state, message = condition.reason .. ": " .. condition.message}
    end

    -- Otherwise the next sync wave would start on the last edit's status.
    if ready == nil or status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "the operator has not seen this generation yet"}
    end
    if holds.Stalled then return health("Degraded", holds.Stalled) end
    if ready.reason == "Suspended" then return health("Suspended", ready) end
    if holds.Reconciling then return health("Progressing", holds.Reconciling) end
    if holds.Drifted then return health("Degraded", holds.Drifted) end
    if not holds.Ready then return health("Progressing", ready) end
    if ready.reason == "AwaitingApproval" or ready.reason == "AwaitingWindow" then
      return health("Suspended", ready)
    end
    if obj.spec.suspend then return {status = "Suspended", message = "spec.suspend is set"} end
    return health("Healthy", ready)
  resource.customizations.health.brokerconfig.dev_BrokerOverride: *check
  resource.customizations.health.brokerconfig.dev_QueuePolicy: *check
  resource.customizations.health.brokerconfig.dev_BrokerUser: *check
