# On cluster1: an ordinary VM with two disks. Nothing in it is particular to Site Recovery.
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: database-root
  namespace: shop
spec:
  accessModes: [ReadWriteOnce]
  volumeMode: Block
  resources:
    requests: { storage: 64Mi }
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: database-data
  namespace: shop
spec:
  accessModes: [ReadWriteOnce]
  volumeMode: Block
  resources:
    requests: { storage: 128Mi }
---
apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata:
  name: database
  namespace: shop
spec:
  runStrategy: Always
  template:
    metadata:
      labels: { app: database }
      annotations:
        # Has the lab's guest listen on this port, for the drill's probe. A real VM needs no such annotation.
        lab.siterecovery.trilio.io/serve: tcp:5432
    spec:
      domain:
        memory: { guest: 1Gi }
        devices:
          disks:
            - { name: root, disk: { bus: virtio } }
            - { name: data, disk: { bus: virtio } }
          interfaces:
            - { name: default, masquerade: {} }
      networks:
        - { name: default, pod: {} }
      volumes:
        - { name: root, persistentVolumeClaim: { claimName: database-root } }
        - { name: data, persistentVolumeClaim: { claimName: database-data } }
