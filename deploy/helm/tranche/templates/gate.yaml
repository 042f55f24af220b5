{{- /* The API server gives plain pods their gate itself, where it can, and the webhook sees the rest. */}}
{{- $version := include "tranche.mutating" . }}
{{- if and $version (not .Values.watchOnly) }}
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicy
metadata: {name: {{ .Release.Name }}-gate}
spec:
  failurePolicy: Fail
  reinvocationPolicy: Never
  matchConstraints:
    {{- include "tranche.projects" . | nindent 4 }}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  matchConditions:
    - name: is-plain
      expression: >-
        !has(object.spec.schedulingGates) && has(object.spec.tolerations) &&
        {{- include "tranche.plain" . | nindent 8 }}
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          [JSONPatch{op: "add", path: "/spec/schedulingGates", value: [{"name": "tranche.dev/admission"}]}] +
          (object.spec.tolerations.exists(t, t.?key.orValue("") == "nvidia.com/gpu") ? [] :
          [JSONPatch{op: "add", path: "/spec/tolerations/-", value: {"key": "nvidia.com/gpu", "operator": "Exists"}}])
---
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicyBinding
metadata: {name: {{ .Release.Name }}-gate}
spec: {policyName: {{ .Release.Name }}-gate}
{{- end }}
