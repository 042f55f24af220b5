{{- /* The certificate is made here, since the webhook must be given its authority. */}}
{{- $name := .Release.Name }}
{{- $secret := .Values.tls.secret | default (printf "%s-tls" $name) }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace $secret).data | default dict }}
{{- if not .Values.tls.secret }}
{{- $names := concat .Values.tls.names (list "localhost"
      (printf "%s.%s.svc" $name .Release.Namespace) (printf "%s-webhook.%s.svc" $name .Release.Namespace)) }}
{{- $covers := toJson (list $names .Values.tls.addresses) | b64enc }}
{{- if ne (get $data "covers") $covers }}
{{- $authority := genCA (printf "%s authority" $name) 3650 }}
{{- $signed := genSignedCert $name (append .Values.tls.addresses "127.0.0.1") $names 3650 $authority }}
{{- $data = dict "covers" $covers "ca.crt" (b64enc $authority.Cert) "tls.crt" (print $signed.Cert $authority.Cert | b64enc) "tls.key" (b64enc $signed.Key) }}
{{- end }}
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata: {name: {{ $secret }}}
data: {{ toJson $data }}
{{- end }}
{{- if not .Values.watchOnly }}
---
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}-webhook}
spec:
  selector:
    {{- include "tranche.labels" . | nindent 4 }}
    app.kubernetes.io/component: server
  ports: [{port: 443, targetPort: webhook}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: {{ $name }}}
webhooks:
  - name: pods.tranche.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    # A quota that lapsed whenever Tranche was down would be none.
    failurePolicy: Fail
    timeoutSeconds: 5
    clientConfig:
      service: {name: {{ $name }}-webhook, namespace: {{ .Release.Namespace }}}
      caBundle: {{ get $data "ca.crt" | required "tls.secret must exist, and have a ca.crt" }}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
    {{- include "tranche.projects" . | nindent 4 }}
    # So no other pod ever waits on it.
    matchConditions:
      - name: asks-for-gpus
        expression: >-
          (object.spec.containers + object.spec.?initContainers.orValue([])).exists(c,
            c.?resources.?limits.orValue({}).exists(k,
              k.startsWith("nvidia.com/gpu") || k.startsWith("nvidia.com/mig-"))) ||
          object.spec.?resourceClaims.orValue([]).exists(c,
            c.?resourceClaimName.orValue("").startsWith("tranche-")) ||
          object.metadata.?annotations.orValue({}).exists(k,
            k in ["gpu-memory", "gpu-fraction", "tranche.dev/mig"] || k.startsWith("tranche.dev/gpu-"))
      {{- if include "tranche.mutating" . }}
      # It looks for the gate too, since another webhook may have added the GPU after the policy ran.
      - name: is-not-gated-by-the-policy
        expression: >-
          !(object.spec.?schedulingGates.orValue([]).exists(g, g.name == "tranche.dev/admission") &&
          {{- include "tranche.plain" . | nindent 10 }})
      {{- end }}
{{- end }}
