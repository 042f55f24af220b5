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

{{/* The version in which the cluster has MutatingAdmissionPolicy, if it has. */}}
{{- define "tranche.mutating" -}}
{{- if .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy" }}v1
{{- else if .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy" }}v1beta1
{{- end }}
{{- end }}

{{/* Whether a pod asks for whole cards and nothing else of Tranche, so that it needs only the gate. */}}
{{- define "tranche.plain" -}}
!has(object.spec.initContainers) && !has(object.spec.nodeName) && !has(object.spec.resourceClaims) &&
object.spec.schedulerName == "default-scheduler" &&
object.spec.containers.exists(c, "nvidia.com/gpu" in c.?resources.?limits.orValue({})) &&
object.spec.containers.all(c, c.?resources.?limits.orValue({}).all(k, !k.startsWith("nvidia.com/") ||
  k == "nvidia.com/gpu" && c.resources.limits[k] in ["1", "2", "3", "4", "5", "6", "7", "8"])) &&
object.metadata.?annotations.orValue({}).all(k, !k.startsWith("tranche.dev/")) &&
object.metadata.?labels.orValue({}).all(k, !k.matches("^(tranche.dev/|gpu-|kueue.x-k8s.io/pod-group)") ||
  k == "tranche.dev/preemptible" && object.metadata.labels[k] in ["true", "false"])
{{- end }}

{{- define "tranche.projects" -}}
namespaceSelector:
  matchExpressions:
    - {key: tranche.dev/project, operator: Exists}
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [{{ .Values.jobs.namespace }}]}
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
