{{- define "tranche.labels" -}}
app.kubernetes.io/name: tranche
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "tranche.image" -}}
image: {{ .Values.image | quote }}
imagePullPolicy: {{ .Values.imagePullPolicy }}
{{- end }}

{{- define "tranche.unprivileged" -}}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/* Whether the cluster has Dynamic Resource Allocation, which claims are made with. */}}
{{- define "tranche.dra" -}}
{{ .Capabilities.APIVersions.Has "resource.k8s.io/v1" }}
{{- end }}

{{/* The API server's name for one of the chart's accounts. Takes the root and the part. */}}
{{- define "tranche.user" -}}
system:serviceaccount:{{ (first .).Release.Namespace }}:{{ (first .).Release.Name }}-{{ last . }}
{{- end }}

{{/* A role and its binding. Takes root, name, part and rules, and space unless it is the cluster's. */}}
{{- define "tranche.role" -}}
{{- $kind := ternary "Role" "ClusterRole" (hasKey . "space") }}
{{- $metadata := dict "name" (printf "%s-%s" .root.Release.Name .name) }}
{{- with .space }}{{ $_ := set $metadata "namespace" . }}{{ end }}
{{- with .annotations }}{{ $_ := set $metadata "annotations" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{ toJson $metadata }}
rules:
{{- range .rules }}
  - {apiGroups: [{{ index . 0 | quote }}], resources: [{{ index . 1 }}], verbs: [{{ index . 2 }}]}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{ toJson $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $metadata.name }}}
subjects:
  - {kind: ServiceAccount, name: {{ .root.Release.Name }}-{{ .part }}, namespace: {{ .root.Release.Namespace }}}
{{- end }}
