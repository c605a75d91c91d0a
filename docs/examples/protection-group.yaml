# On the manager cluster: the VMs that fail over together. Its source cluster follows from their ProtectionRequests.
apiVersion: siterecovery.trilio.io/v1alpha1
kind: ProtectionGroup
metadata:
  name: shop
  namespace: dr-prod-dr
spec:
  virtualMachines:
    - { name: database, namespace: shop }
