# Two workers. The one that holds the lease in the database leads, and the other stands by.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: mcc-monitor
spec:
  replicas: 2
  serviceName: mcc-monitor-workers
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: mcc-monitor}
  template:
    metadata:
      labels: {app.kubernetes.io/name: mcc-monitor}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: mcc-monitor}
      containers:
        - name: monitor
          image: registry.example.com/mcc-monitor:VERSION   # build the Dockerfile, and push it to your registry
          args: [run, --json-logs]
          env:
            - {name: MCC_MONITOR_CONFIG, value: /etc/mcc-monitor/monitor.yaml}
            - {name: MCC_MONITOR_CACHE_DIR, value: /var/lib/mcc-monitor/cache}
          envFrom:
            - secretRef: {name: mcc-monitor}
          ports:
            - {name: http, containerPort: 8080}
          # /readyz fails on every worker when Kafka is away, which would take the dashboard out of the
          # Service just as a page links to it. So all three probes ask /healthz.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 700Mi}
            limits: {memory: 2Gi}   # the rest is page cache, for the join's index
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/mcc-monitor, readOnly: true}
            - {name: cache, mountPath: /var/lib/mcc-monitor}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: mcc-monitor}
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: cache
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}   # enough for 100 events a second; see Sizing in docs/operations.md
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: mcc-monitor
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: mcc-monitor}
