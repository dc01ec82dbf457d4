# weir as a shared gateway. A broker's port follows from its node id, so any copy serves any
# connection. Set `upstream`, the image, and the namespace in `advertise`.
apiVersion: v1
kind: ConfigMap
metadata:
  name: kafka-gateway
data:
  weir.toml: |
    upstream = ["kafka-bootstrap.kafka.svc:9092"]
    listen = "0.0.0.0:19092"
    advertise = "kafka-gateway.default.svc"
    # The Service lists the same ports. `weir check` shows which broker gets which.
    broker-ports = "19093-19102"
    admin-listen = "0.0.0.0:19091"
    log-format = "json"
    threads = 2
    max-connections = 1000
    socket-buffer = "256KiB"
    # New connections arrive until every node has heard that this pod is going.
    shutdown-delay = "5s"
    # Clients keep their connections, so a long wait gains nothing here.
    shutdown-grace = "10s"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kafka-gateway
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels:
      app: kafka-gateway
  template:
    metadata:
      labels:
        app: kafka-gateway
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "19091"
    spec:
      automountServiceAccountToken: false
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app: kafka-gateway
      containers:
        - name: weir
          image: weir:0.1.0
          env:
            - name: WEIR_CONFIG
              value: /etc/weir/weir.toml
          ports:
            - name: weir-admin
              containerPort: 19091
          # A rollout stops at the first copy that cannot reach a broker.
          readinessProbe:
            httpGet: { path: /readyz, port: weir-admin }
            periodSeconds: 2
          livenessProbe:
            httpGet: { path: /livez, port: weir-admin }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 500m, memory: 256Mi }
            # By the sum in docs/deployment.md, for 1000 stalled connections.
            limits: { memory: 1280Mi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
          volumeMounts:
            - name: config
              mountPath: /etc/weir
              readOnly: true
      volumes:
        - name: config
          configMap:
            name: kafka-gateway
---
apiVersion: v1
kind: Service
metadata:
  name: kafka-gateway
spec:
  selector:
    app: kafka-gateway
  ports:
    - { name: bootstrap, port: 19092 }
    - { name: broker-0, port: 19093 }
    - { name: broker-1, port: 19094 }
    - { name: broker-2, port: 19095 }
    - { name: broker-3, port: 19096 }
    - { name: broker-4, port: 19097 }
    - { name: broker-5, port: 19098 }
    - { name: broker-6, port: 19099 }
    - { name: broker-7, port: 19100 }
    - { name: broker-8, port: 19101 }
    - { name: broker-9, port: 19102 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: kafka-gateway
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app: kafka-gateway
