# On the manager cluster. Restarts the VM once, onto replicated disks. Deleting it unprotects the VM.
apiVersion: siterecovery.trilio.io/v1alpha1
kind: ProtectionRequest
metadata:
  name: database
  namespace: dr-prod-dr
spec:
  sourceCluster: cluster1
  virtualMachine: { name: database, namespace: shop }
  replicationConfig:
    replicationProtocol: C
