# Has the Pulumi Kubernetes Operator run index.ts every five minutes. Its pod must be able to reach the replicas' LAN.
# Fill in the repository, the stack and the config, and create the Secret:
#   kubectl -n workers create secret generic workers-credentials --from-file=pulumi-token --from-file=ionos-token
apiVersion: v1
kind: Namespace
metadata:
  name: workers
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: workers-stack
  namespace: workers
---
# The operator's agent in the pod asks Kubernetes who is calling it. This role grants only those two reviews.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: workers-stack-auth-delegator
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:auth-delegator" }
subjects:
  - { kind: ServiceAccount, name: workers-stack, namespace: workers }
---
# The set reads one ConfigMap. If it has a stateMap, add that name.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: read-lease
  namespace: workers
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [config-lease]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: read-lease
  namespace: workers
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: read-lease }
subjects:
  - { kind: ServiceAccount, name: workers-stack, namespace: workers }
---
apiVersion: pulumi.com/v1
kind: Stack
metadata:
  name: workers
  namespace: workers
spec:
  serviceAccountName: workers-stack
  projectRepo: https://git.example.com/infrastructure.git
  branch: main
  repoDir: workers
  stack: example/workers/production

  # Without this, the operator runs the program only when the branch moves.
  continueResyncOnCommitMatch: true
  resyncFrequencySeconds: 300
  refresh: true
  # Deleting this object leaves the servers running.
  destroyOnFinalize: false

  envRefs:
    PULUMI_ACCESS_TOKEN:
      type: Secret
      secret: { name: workers-credentials, key: pulumi-token }
    IONOS_TOKEN:
      type: Secret
      secret: { name: workers-credentials, key: ionos-token }
  config:
    datacenterId: 00000000-0000-4000-8000-000000000000
    image: ubuntu:22.04
    sshKey: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIExampleExampleExampleExampleExampleExample workers
    prometheusUrl: http://prometheus.monitoring.svc:9090
