apiVersion: apps/v1
kind: Deployment
metadata:
  name: voirdire-prometheus
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/component: prometheus}
  template:
    metadata:
      labels: {app.kubernetes.io/name: voirdire, app.kubernetes.io/component: prometheus}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        fsGroup: 65534
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: prometheus
          image: prom/prometheus:v3.5.0
          args:
            - --config.file=/etc/prometheus/prometheus.yml
            - --storage.tsdb.path=/prometheus
            - --storage.tsdb.retention.time=90d
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          ports:
            - {name: http, containerPort: 9090}
          readinessProbe:
            httpGet: {path: /-/ready, port: http}
          livenessProbe:
            httpGet: {path: /-/healthy, port: http}
            initialDelaySeconds: 30
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: config, mountPath: /etc/prometheus, readOnly: true}
            - {name: history, mountPath: /prometheus}
      volumes:
        - name: history
          persistentVolumeClaim: {claimName: voirdire-prometheus}
        - name: config
          projected:
            sources:
              - configMap: {name: voirdire-prometheus}
              - configMap: {name: voirdire-alerts}
              - secret:
                  name: voirdire-api
                  items: [{key: token, path: api-token}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: voirdire-prometheus
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 5Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: voirdire-prometheus
spec:
  selector: {app.kubernetes.io/component: prometheus}
  ports:
    - {name: http, port: 9090}
