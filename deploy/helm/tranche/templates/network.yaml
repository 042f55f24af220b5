{{- if not .Values.watchOnly }}
{{- /* Instances of all projects share a namespace. `tranche port-forward` still reaches them. */}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: {{ .Release.Name }}-instances, namespace: {{ .Values.jobs.namespace }}}
spec:
  podSelector:
    matchExpressions: [{key: tranche.dev/instance, operator: Exists}]
  policyTypes: [Ingress]
---
# PyTorch's and NCCL's ports ask for no password. The server lets each job's parts reach each other.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: {{ .Release.Name }}-parts, namespace: {{ .Values.jobs.namespace }}}
spec:
  podSelector:
    matchExpressions: [{key: tranche.dev/part-of, operator: Exists}]
  policyTypes: [Ingress]
{{- end }}
