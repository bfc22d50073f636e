# KubeRay gives this a Service, voirdire-serve-svc, on port 8000.
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: voirdire
spec:
  serveConfigV2: |
    proxy_location: EveryNode
    http_options: {host: 0.0.0.0, port: 8000}
    logging_config: {enable_access_log: false}
    applications:
      - name: voirdire
        route_prefix: /
        import_path: voirdire.serve.app:application
        args:
          sweep: /etc/voirdire/sweep.yaml
          out: /data/live
          limits: {live_timeout_s: 60}
        # A replica that asks for a core makes the autoscaler add a pod when there is none free.
        deployments:
          - name: Gateway
            ray_actor_options: {num_cpus: 0.5}
          - name: Live
            ray_actor_options: {num_cpus: 0.5}
          - name: QuickAnalyst
            ray_actor_options: {num_cpus: 0.5}
          - name: Analyst
            ray_actor_options: {num_cpus: 1}
            autoscaling_config:
              {min_replicas: 1, max_replicas: 8, target_ongoing_requests: 1, upscale_delay_s: 10}

  rayClusterConfig:
    rayVersion: 2.61.0
    # With a secret of our own, the token outlasts the cluster, and a scheduled watch can name it.
    authOptions: {mode: token, secretName: voirdire-ray}
    enableInTreeAutoscaling: true
    autoscalerOptions:
      idleTimeoutSeconds: 300
      securityContext: &container-security
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      resources:
        requests: {cpu: 100m, memory: 512Mi}
        limits: {cpu: 500m, memory: 512Mi}

    headGroupSpec:
      # The head keeps its cores for sweeps' coordinators and the sweep registry.
      rayStartParams: {num-cpus: "0"}
      template:
        metadata:
          labels: {app.kubernetes.io/name: voirdire, app.kubernetes.io/component: ray}
        spec:
          securityContext: &pod-security
            runAsNonRoot: true
            runAsUser: 1000
            runAsGroup: 1000
            fsGroup: 1000
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: ray-head
              image: voirdire
              securityContext: *container-security
              ports:
                - {name: gcs-server, containerPort: 6379}
                - {name: dashboard, containerPort: 8265}
                - {name: serve, containerPort: 8000}
              env: &env
                - name: VOIRDIRE_API_TOKEN
                  valueFrom:
                    secretKeyRef: {name: voirdire-api, key: token}
              envFrom: &keys
                - secretRef: {name: voirdire-providers}
              volumeMounts: &mounts
                - {name: data, mountPath: /data}
                - {name: sweep, mountPath: /etc/voirdire, readOnly: true}
              resources:
                requests: {cpu: "2", memory: 6Gi}
                limits: {cpu: "2", memory: 6Gi}
              readinessProbe:
                httpGet: {path: /api/gcs_healthz, port: 8265}
                timeoutSeconds: 5
              livenessProbe: &raylet-is-alive
                httpGet: {path: /api/local_raylet_healthz, port: 52365}
                initialDelaySeconds: 30
                timeoutSeconds: 5
                failureThreshold: 12
          volumes: &volumes
            - name: data
              persistentVolumeClaim: {claimName: voirdire-data}
            - name: sweep
              configMap: {name: voirdire-sweep}

    workerGroupSpecs:
      - groupName: workers
        replicas: 1
        minReplicas: 1
        maxReplicas: 8
        rayStartParams: {}
        template:
          metadata:
            labels: {app.kubernetes.io/name: voirdire, app.kubernetes.io/component: ray}
          spec:
            automountServiceAccountToken: false
            terminationGracePeriodSeconds: 150
            securityContext: *pod-security
            containers:
              - name: ray-worker
                image: voirdire
                securityContext: *container-security
                ports:
                  - {name: serve, containerPort: 8000}
                env: *env
                envFrom: *keys
                volumeMounts: *mounts
                resources:
                  requests: {cpu: "4", memory: 8Gi}
                  limits: {cpu: "4", memory: 8Gi}
                # Serve's proxy. A worker with no replica has none, and so is sent no requests.
                readinessProbe:
                  httpGet: {path: /-/healthz, port: 8000}
                  periodSeconds: 5
                  timeoutSeconds: 5
                livenessProbe: *raylet-is-alive
            volumes: *volumes
