{{- /* What RBAC cannot say. The API server checks these itself, so they hold while Tranche is down. */}}
{{- $server := include "tranche.user" (list . "server") }}
{{- $policies := list "own-node" }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: {{ .Release.Name }}-own-node}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [coordination.k8s.io, resource.k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [leases, resourceslices]
  matchConditions:
    - name: is-the-node-part
      expression: request.userInfo.username == "{{ include "tranche.user" (list . "node") }}"
  validations:
    - expression: >-
        (object.kind == "Lease" ? object.metadata.name : object.spec.nodeName) ==
        request.userInfo.extra["authentication.kubernetes.io/node-name"][0]
      message: Tranche's pod on a node writes only that node's objects.
{{- if not .Values.watchOnly }}
{{- $policies = concat $policies (list "gate") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: {{ .Release.Name }}-gate}
spec:
  matchConstraints:
    namespaceSelector:
      matchExpressions: [{key: tranche.dev/project, operator: Exists}]
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}]
  matchConditions:
    - name: is-another
      expression: request.userInfo.username != "{{ $server }}"
  validations:
    - expression: >-
        !oldObject.spec.?schedulingGates.orValue([]).exists(g, g.name == "tranche.dev/admission") ||
        object.spec.?schedulingGates.orValue([]).exists(g, g.name == "tranche.dev/admission")
      message: Only Tranche lifts its gate, once the pod's project has the quota.
{{- if eq (include "tranche.dra" .) "true" }}
{{- $policies = append $policies "claims" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: {{ .Release.Name }}-claims}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [resource.k8s.io], apiVersions: [v1], operations: [CREATE], resources: [resourceclaims]}
  matchConditions:
    - name: is-another
      expression: request.userInfo.username != "{{ $server }}"
  validations:
    - expression: >-
        object.spec.devices.?requests.orValue([]).all(r,
          r.?exactly.deviceClassName.orValue("") != "gpu.tranche.dev" &&
          r.?firstAvailable.orValue([]).all(s, s.deviceClassName != "gpu.tranche.dev"))
      message: Tranche makes these claims itself. Give the pod the annotation gpu-memory.
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu.tranche.dev}
spec:
  selectors: [{cel: {expression: device.driver == "gpu.tranche.dev"}}]
{{- end }}
{{- end }}
{{- range $policies }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: {{ $.Release.Name }}-{{ . }}}
spec: {policyName: {{ $.Release.Name }}-{{ . }}, validationActions: [Deny]}
{{- end }}
