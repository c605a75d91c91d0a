# On the manager cluster: a drill. Boots a copy of the group in a sandbox on the other site, probes it, and cleans up.
apiVersion: siterecovery.trilio.io/v1alpha1
kind: TestFailover
metadata:
  name: shop-drill
  namespace: dr-prod-dr
spec:
  protectionGroupRef: { name: shop }
  cleanupPolicy: Automatic
  verification:
    reachability:
      - { type: tcp, port: 5432, vmName: database, timeout: 1m }
