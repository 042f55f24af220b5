# The image that deploy/Containerfile builds, in a registry that the nodes can reach.
image: localhost/tranche:local
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# Only meter the GPU pods of labelled namespaces, beside whatever plugin serves them. It then has no
# webhook, and no right to change a node or another's pod.
watchOnly: false

database:
  # A Secret whose key `url` is a PostgreSQL URL. With none there is one replica, on SQLite.
  secret: ""
  # Of the volume that SQLite is then on.
  size: 8Gi
  storageClass: ""

server:
  replicas: 2
  resources:
    requests: {cpu: 200m, memory: 256Mi}
  nodeSelector: {}
  tolerations: []
  # The control plane calls its pods on this port. The firewalls of private GKE and of EKS's usual
  # Terraform module both let this one through.
  webhookPort: 10250
  # Read users and groups from the /etc/passwd and /etc/group of the node that it runs on.
  nodeAccounts: false
  # For the commands under `pools`, their credentials, and the secret of [oidc].
  env: []
  volumes: []
  volumeMounts: []
  # Further tables of deploy/tranche.toml, such as [billing], [console] and [oidc].
  config: ""

service:
  type: ClusterIP
  port: 7447
  nodePort: null

tls:
  # A Secret with tls.crt, tls.key and ca.crt, which also covers RELEASE-webhook.NAMESPACE.svc.
  # With none, the chart makes an authority of its own.
  secret: ""
  # What else clients call the server, for the certificate that the chart makes.
  names: []
  addresses: []

pools:
  # Make a pool for pods that ask for a size that none has.
  automatic: false
  # How long a node has no GPU work before a pool that has more than its least gives it back.
  idleTime: 10m
  # Commands that make a node when none is spare, and end one that they made. docs/guides/pools.md
  # has what they are told.
  provision: []
  release: []

# For `tranche run` and instances.
jobs:
  # It is kept when the chart is uninstalled, with the instances' disks.
  namespace: tranche-jobs
  # For a job that names no image. It runs as its owner, and sees these folders of its node.
  image: docker.io/library/debian:12
  trees: []
  storageClass: ""
  # Of the Service for the ports that an instance publishes at 0.0.0.0.
  serviceType: ClusterIP
  # How long a finished job's pod and its log are kept.
  logTime: 24h
  # The taints of GPU nodes that these pods go past, as KEY or KEY=VALUE. These are GKE's and AKS's.
  tolerations: [nvidia.com/gpu, sku=gpu]
  # The nodes of a job with --nodes are in one zone, and agree in each of these labels.
  fabricLabels: [tranche.dev/fabric, topology.kubernetes.io/rack]
  # Each part of such a job gets this many of a device plugin's resource, such as
  # rdma/rdma_shared_device_a or vpc.amazonaws.com/efa. Nodes that lack it run no part.
  rdma: {resource: "", count: 1}

node:
  # Where the driver is installed. The GPU Operator's is /run/nvidia/driver.
  driverRoot: /
  # Whether a pool may turn a card's MIG mode on or off.
  changeMigMode: false
  # Run on an idle node whose new MIG mode needs a reboot. With none, it waits for you. For example:
  # [nsenter, --target, "1", --mount, systemctl, reboot]
  reboot: []
  # Set it if containerd 1.7 has enable_cdi on. Version 2 and CRI-O always read CDI.
  containerdReadsCdi: false
  # How long a card is out of service after a hardware error. Each further one doubles it.
  retestAfter: 1m
  # Block devices for the sizes that come with local disks. A node offers those of them that it has,
  # if their first MiB is all zeros, and formats and erases them with no further question.
  # For example: [/dev/disk/by-id/nvme-NAME]
  localDisks: []
  stateDir: /var/lib/tranche
  # The kubelet's --root-dir. On k0s it is /var/lib/k0s/kubelet.
  kubeletDir: /var/lib/kubelet
  # The kubelet keeps this here whatever that is.
  devicePluginsDir: /var/lib/kubelet/device-plugins
  cdiDir: /var/run/cdi
  resources:
    requests: {cpu: 50m, memory: 64Mi}
  # Simulated cards in place of the driver's, as `tranche serve --demo FILE` describes them.
  demo: ""
