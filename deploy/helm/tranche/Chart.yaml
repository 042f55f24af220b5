apiVersion: v2
name: tranche
description: Quotas, node pools, MIG and memory-capped shares for a cluster's NVIDIA GPUs.
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.32.0-0"
