{{- $name := .Release.Name }}
{{- $shared := not (empty .Values.database.secret) }}
{{- define "tranche.server.config" -}}
listen = "0.0.0.0:7447"
state_dir = "/var/lib/tranche/state"
tls.certificate = "/etc/tranche/tls/tls.crt"
tls.key = "/etc/tranche/tls/tls.key"

[kubernetes]
namespace = {{ toJson .Release.Namespace }}
webhook = "0.0.0.0:{{ .Values.server.webhookPort | default 10250 }}"
dra = {{ include "tranche.dra" . }}
watch_only = {{ .Values.watchOnly }}
automatic_pools = {{ .Values.pools.automatic }}
idle_time = {{ toJson .Values.pools.idleTime }}
provision = {{ toJson .Values.pools.provision }}
release = {{ toJson .Values.pools.release }}
jobs_namespace = {{ toJson .Values.jobs.namespace }}
job_image = {{ toJson .Values.jobs.image }}
init_image = {{ toJson .Values.image }}
service_type = {{ .Values.jobs.serviceType | default "ClusterIP" | toJson }}
trees = {{ toJson .Values.jobs.trees }}
log_time = {{ toJson .Values.jobs.logTime }}
{{- if hasKey .Values.jobs "tolerations" }}
tolerations = {{ toJson .Values.jobs.tolerations }}
{{- end }}
{{- if hasKey .Values.jobs "fabricLabels" }}
fabric_labels = {{ toJson .Values.jobs.fabricLabels }}
{{- end }}
{{- with .Values.jobs.rdma }}
rdma_resource = {{ toJson .resource }}
rdma_count = {{ .count | default 1 }}
{{- end }}
{{- with .Values.jobs.storageClass }}
storage_class = {{ toJson . }}
{{- end }}

{{ .Values.server.config }}
{{- end }}
# GKE allows these two classes only in a namespace that has a quota for them.
apiVersion: v1
kind: ResourceQuota
metadata: {name: {{ $name }}-critical}
spec:
  hard: {pods: 1G}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [system-node-critical, system-cluster-critical]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $name }}-server}
data:
  tranche.toml: {{ include "tranche.server.config" . | toJson }}
---
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}}
spec:
  type: {{ .Values.service.type }}
  # A kubelet that restarts calls its pods unready for a moment, and only the leader can serve.
  publishNotReadyAddresses: true
  selector:
    {{- include "tranche.labels" . | nindent 4 }}
    # A replica gives itself this when it takes the lead.
    tranche.dev/leader: "true"
  ports: [{name: api, port: {{ .Values.service.port }}, targetPort: api, nodePort: {{ toJson .Values.service.nodePort }}}]
{{- if not $shared }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $name }}-store
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: {{ .Values.database.size }}}}
  {{- with .Values.database.storageClass }}
  storageClassName: {{ . }}
  {{- end }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $name }}}
spec:
  replicas: {{ ternary .Values.server.replicas 1 $shared }}
  strategy: {type: {{ ternary "RollingUpdate" "Recreate" $shared }}}
  selector:
    matchLabels:
      {{- include "tranche.labels" . | nindent 6 }}
      app.kubernetes.io/component: server
  template:
    metadata:
      labels:
        {{- include "tranche.labels" . | nindent 8 }}
        app.kubernetes.io/component: server
      annotations:
        tranche.dev/settings: {{ print (include "tranche.server.config" .) .Values.tls | sha256sum }}
    spec:
      serviceAccountName: {{ $name }}-server
      priorityClassName: system-cluster-critical
      enableServiceLinks: false
      securityContext: {fsGroup: 65532, fsGroupChangePolicy: OnRootMismatch}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.server.nodeSelector }}
      tolerations: {{ toJson .Values.server.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/instance: {{ $name }}, app.kubernetes.io/component: server}
      containers:
        - name: server
          {{- include "tranche.image" . | nindent 10 }}
          {{- include "tranche.unprivileged" . | nindent 10 }}
          command: [tranche, serve, --kubernetes, --config, /etc/tranche/config/tranche.toml]
          env:
            - {name: TRANCHE_POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: TRANCHE_SERVER, value: "unix:/var/lib/tranche/state/tranche.sock"}
            {{- with .Values.database.secret }}
            - {name: TRANCHE_DATABASE, valueFrom: {secretKeyRef: {name: {{ . }}, key: url}}}
            {{- end }}
            {{- range .Values.server.env }}
            - {{ toJson . }}
            {{- end }}
          ports: [{name: api, containerPort: 7447}, {name: webhook, containerPort: {{ .Values.server.webhookPort | default 10250 }}}]
          readinessProbe:
            httpGet: {port: webhook, scheme: HTTPS}
            periodSeconds: 2
          resources: {{ toJson .Values.server.resources }}
          volumeMounts:
            - {name: config, mountPath: /etc/tranche/config}
            - {name: tls, mountPath: /etc/tranche/tls}
            - {name: state, mountPath: /var/lib/tranche}
            {{- if .Values.server.nodeAccounts }}
            - {name: passwd, mountPath: /etc/passwd, readOnly: true}
            - {name: group, mountPath: /etc/group, readOnly: true}
            {{- end }}
            {{- range .Values.server.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ $name }}-server}}
        - {name: tls, secret: {secretName: {{ .Values.tls.secret | default (printf "%s-tls" $name) }}}}
        {{- if $shared }}
        - {name: state, emptyDir: {}}
        {{- else }}
        - {name: state, persistentVolumeClaim: {claimName: {{ $name }}-store}}
        {{- end }}
        {{- if .Values.server.nodeAccounts }}
        - {name: passwd, hostPath: {path: /etc/passwd, type: File}}
        - {name: group, hostPath: {path: /etc/group, type: File}}
        {{- end }}
        {{- range .Values.server.volumes }}
        - {{ toJson . }}
        {{- end }}
