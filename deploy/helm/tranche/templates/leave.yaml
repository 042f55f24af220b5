{{- /* Once the webhook is gone no pod gets a gate, so this is when those that have one are let go. */}}
{{- $hook := dict "helm.sh/hook" (ternary "post-delete,post-upgrade" "post-delete" .Values.watchOnly)
      "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ .Release.Name }}-leave, annotations: {{ toJson $hook }}}
{{ include "tranche.role" (dict "root" . "name" "leave" "part" "leave" "annotations" $hook "rules" (list
  (list "" "pods, nodes" "list, patch"))) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-leave
  annotations: {{ merge (dict "helm.sh/hook-weight" "1") $hook | toJson }}
spec:
  template:
    spec:
      restartPolicy: OnFailure
      serviceAccountName: {{ .Release.Name }}-leave
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      tolerations: {{ toJson .Values.server.tolerations }}
      containers:
        - name: leave
          {{- include "tranche.image" . | nindent 10 }}
          {{- include "tranche.unprivileged" . | nindent 10 }}
          command: [/usr/lib/tranche/tranche-node, leave]
