# A daily round of a watch. It runs on the service's cluster, so that the two share quotas and the
# watch's metrics come with the service's. This pod only submits the round and waits for it.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: voirdire-watch
spec:
  schedule: "17 3 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 21600
  jobTemplate:
    spec:
      # A retry after a failed round would pay for another one.
      backoffLimit: 0
      template:
        metadata:
          labels: {app.kubernetes.io/name: voirdire, app.kubernetes.io/component: submitter}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: submitter
              image: voirdire
              command: [ray, job, submit, --address, "http://voirdire-head-svc:8265"]
              args:
                # Time for a job that is stopped to store the replies in flight.
                - '--runtime-env-json={"env_vars": {"RAY_JOB_STOP_WAIT_TIME_S": "150"}}'
                - --
                - voirdire
                - watch
                - /etc/voirdire/sweep.yaml
                - --out=/data/watches/audit
                - --address=auto
              env:
                - {name: RAY_AUTH_MODE, value: token}
                - name: RAY_AUTH_TOKEN
                  valueFrom:
                    secretKeyRef: {name: voirdire-ray, key: auth_token}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              resources:
                requests: {cpu: 100m, memory: 256Mi}
                limits: {cpu: "1", memory: 512Mi}
