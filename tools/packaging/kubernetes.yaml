# Three nodes on an existing Kafka cluster. Set `brokers` and `image`, and create the Secret `waybill` first.
# See containers.md in the manual.
apiVersion: v1
kind: ConfigMap
metadata:
  name: waybill
data:
  waybill.toml: |
    listen = "0.0.0.0:7420"
    brokers = "kafka:9092"
    drain_grace_ms = 20_000

    [services.echo]
    command = ["cat"]
---
# For clients.
apiVersion: v1
kind: Service
metadata:
  name: waybill
spec:
  selector: {app.kubernetes.io/name: waybill}
  ports:
    - {name: http, port: 7420, targetPort: http}
---
# For the nodes, which also call one that is starting or draining.
apiVersion: v1
kind: Service
metadata:
  name: waybill-nodes
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: waybill}
  ports:
    - {name: http, port: 7420, targetPort: http}
---
# A shard has an owner and one standby, so only one node may stop at a time.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: waybill
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: waybill}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: waybill
spec:
  serviceName: waybill-nodes
  replicas: 3
  podManagementPolicy: Parallel
  # In a rolling update, gives a restarted node time to take its shards back before the next one stops.
  minReadySeconds: 30
  selector:
    matchLabels: {app.kubernetes.io/name: waybill}
  template:
    metadata:
      labels: {app.kubernetes.io/name: waybill}
    spec:
      # Longer than the preStop sleep plus drain_grace_ms.
      terminationGracePeriodSeconds: 60
      # Commands inherit the server's environment and files.
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 742
        runAsGroup: 742
        fsGroup: 742
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: waybill}
      containers:
        - name: waybill
          image: localhost/waybill:0.1.0
          args:
            - serve
            - --config=/etc/waybill/waybill.toml
            - --node=$(POD_NAME)
            - --advertise=http://$(POD_NAME).waybill-nodes:7420
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          envFrom:
            - secretRef: {name: waybill}
          ports:
            - {name: http, containerPort: 7420}
          # /healthz responds during the startup replay, and while Kafka is down, when a restart would not help.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          lifecycle:
            # The Service stops sending requests during this time. SIGTERM then starts the drain.
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/waybill}
            - {name: configuration, mountPath: /etc/waybill, readOnly: true}
            - {name: temporary, mountPath: /tmp}
      volumes:
        - {name: configuration, configMap: {name: waybill}}
        - {name: temporary, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
