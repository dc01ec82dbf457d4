# An application with weir as a native sidecar (Kubernetes 1.29 or later). weir starts before the
# application and is stopped after it. Set `upstream` and the two images.
apiVersion: v1
kind: ConfigMap
metadata:
  name: orders-weir
data:
  # Limits, watermarks and the log level follow an edit of this file, with no restart.
  weir.toml: |
    upstream = ["kafka-bootstrap.kafka.svc:9092"]
    # The kubelet and Prometheus dial the pod's address. /status stays on loopback.
    admin-listen = "0.0.0.0:19091"
    log-format = "json"
    threads = 1
    # These three bound weir's memory, the kernel's socket buffers included.
    max-connections = 100
    socket-buffer = "256KiB"
    buffer-memory = "16MiB"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
spec:
  selector:
    matchLabels:
      app: orders
  template:
    metadata:
      labels:
        app: orders
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "19091"
    spec:
      initContainers:
        - name: weir
          image: weir:0.1.0
          restartPolicy: Always
          env:
            - name: WEIR_CONFIG
              value: /etc/weir/weir.toml
          ports:
            - name: weir-admin
              containerPort: 19091
          # No readiness probe: a Kafka outage must not take every application out of its Service.
          startupProbe:
            httpGet: { path: /livez, port: weir-admin }
            periodSeconds: 1
            failureThreshold: 30
          livenessProbe:
            httpGet: { path: /livez, port: weir-admin }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 50m, memory: 32Mi }
            # Covers 100 connections stalled in both directions: see docs/deployment.md.
            limits: { memory: 160Mi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
          volumeMounts:
            # The whole directory: a subPath mount never sees an edit.
            - name: weir-config
              mountPath: /etc/weir
              readOnly: true
      containers:
        - name: orders
          image: orders:1.0.0
          env:
            - name: KAFKA_BOOTSTRAP_SERVERS
              value: 127.0.0.1:19092
      volumes:
        - name: weir-config
          configMap:
            name: orders-weir
