# The files that k8s/monitoring shares with compose.yaml.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: voirdire-alerts
    files: [alerts.yml]
  - name: voirdire-grafana
    files: [grafana/datasource.yml, grafana/dashboards.yml]
  - name: voirdire-dashboard
    files: [grafana/voirdire.json, grafana/watch.json]
    options:
      # The label by which the Grafana of kube-prometheus-stack finds dashboards.
      labels: {grafana_dashboard: "1"}
