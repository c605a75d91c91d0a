# On the manager cluster. A failback is a failover the other way.
apiVersion: siterecovery.trilio.io/v1alpha1
kind: FailoverRequest
metadata:
  name: shop-failback
  namespace: dr-prod-dr
spec:
  protectionGroupRef: { name: shop }
  targetCluster: cluster1
  mode: planned
