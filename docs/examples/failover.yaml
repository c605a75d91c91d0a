# On the manager cluster: stops the group on cluster1, and starts it on cluster2.
apiVersion: siterecovery.trilio.io/v1alpha1
kind: FailoverRequest
metadata:
  name: shop-failover
  namespace: dr-prod-dr
spec:
  protectionGroupRef: { name: shop }
  targetCluster: cluster2
  mode: planned
