{{- $name := .Release.Name }}
{{- $node := .Values.node }}
{{- define "tranche.node.config" -}}
namespace = {{ toJson .Release.Namespace }}
watch_only = {{ .Values.watchOnly }}
metrics = "0.0.0.0:9400"
dra = {{ include "tranche.dra" . }}
jobs_namespace = {{ toJson .Values.jobs.namespace }}
trees = {{ toJson .Values.jobs.trees }}
{{- with .Values.node }}
state_dir = {{ toJson .stateDir }}
kubelet_dir = {{ toJson .kubeletDir }}
device_plugins_dir = {{ .devicePluginsDir | default "/var/lib/kubelet/device-plugins" | toJson }}
cdi_dir = {{ toJson .cdiDir }}
driver_root = {{ toJson .driverRoot }}
change_mig_mode = {{ .changeMigMode }}
containerd_reads_cdi = {{ .containerdReadsCdi }}
local_disks = {{ .localDisks | default list | toJson }}
reboot = {{ toJson .reboot }}
retest_after = {{ toJson .retestAfter }}
{{- if .demo }}
demo = "/etc/tranche/demo.toml"
{{- end }}
{{- end }}
{{- end }}
{{- $folders := dict "state" $node.stateDir "cdi" $node.cdiDir }}
{{- $_ := set $folders "device-plugins" ($node.devicePluginsDir | default "/var/lib/kubelet/device-plugins") }}
{{- range list "plugins_registry" "pod-resources" }}
{{- $_ := set $folders (replace "_" "-" .) (printf "%s/%s" $node.kubeletDir .) }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $name }}-node}
data:
  node.toml: {{ include "tranche.node.config" . | toJson }}
  demo.toml: {{ toJson $node.demo }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: {{ $name }}-node}
spec:
  updateStrategy: {rollingUpdate: {maxUnavailable: 10%}}
  selector:
    matchLabels:
      {{- include "tranche.labels" . | nindent 6 }}
      app.kubernetes.io/component: node
  template:
    metadata:
      labels:
        {{- include "tranche.labels" . | nindent 8 }}
        app.kubernetes.io/component: node
      annotations:
        tranche.dev/settings: {{ print (include "tranche.node.config" .) $node.demo | sha256sum }}
        prometheus.io/scrape: "true"
        prometheus.io/port: "9400"
    spec:
      serviceAccountName: {{ $name }}-node
      priorityClassName: system-node-critical
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {tranche.dev/managed: "true"}
      tolerations: [{operator: Exists}]
      # The driver speaks in the node's pids, and volumes are mounted where its first process is.
      hostPID: true
      containers:
        - name: node
          {{- include "tranche.image" . | nindent 10 }}
          command: [/usr/lib/tranche/tranche-node, serve, /etc/tranche/node.toml]
          # Cutting partitions takes it.
          securityContext: {privileged: true, runAsUser: 0, runAsGroup: 0}
          env: [{name: TRANCHE_NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          ports: [{name: metrics, containerPort: 9400}]
          readinessProbe:
            tcpSocket: {port: metrics}
            periodSeconds: 2
          resources: {{ toJson $node.resources }}
          volumeMounts:
            - {name: config, mountPath: /etc/tranche}
            {{- range $volume, $path := $folders }}
            - {name: {{ $volume }}, mountPath: {{ $path }}}
            {{- end }}
            {{- if not $node.demo }}
            - {name: driver, mountPath: /driver-root, readOnly: true, mountPropagation: HostToContainer}
            - {name: dev, mountPath: /dev}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ $name }}-node}}
        {{- range $volume, $path := $folders }}
        - {name: {{ $volume }}, hostPath: {path: {{ $path }}, type: DirectoryOrCreate}}
        {{- end }}
        {{- if not $node.demo }}
        - {name: driver, hostPath: {path: {{ $node.driverRoot }}, type: Directory}}
        - {name: dev, hostPath: {path: /dev}}
        {{- end }}
{{- if not .Values.watchOnly }}
---
# For the pods of jobs and instances: users' folders, local disks, and what jobs leave.
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: volumes.tranche.dev}
spec:
  attachRequired: false
  podInfoOnMount: true
  fsGroupPolicy: None
  volumeLifecycleModes: [Ephemeral]
{{- end }}
