# Refused at admission: asynchronous replication is not supported yet.
apiVersion: siterecovery.trilio.io/v1alpha1
kind: ProtectionRequest
metadata:
  name: database-async
  namespace: dr-prod-dr
spec:
  sourceCluster: cluster1
  virtualMachine: { name: database, namespace: shop }
  replicationConfig:
    replicationProtocol: A
