# docker compose -f monitoring/compose.yaml up
# Both share this machine's network, so that they can reach voirdire on loopback, and both listen
# only there: Prometheus on 9090 and Grafana on 3000.
name: voirdire

services:
  prometheus:
    image: prom/prometheus:v3.5.0
    network_mode: host
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d
      - --web.listen-address=127.0.0.1:9090
    configs:
      - {source: api-token, target: /etc/prometheus/api-token}
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:12.1.0
    network_mode: host
    depends_on: [prometheus]
    environment:
      PROMETHEUS_URL: http://127.0.0.1:9090
      GF_SERVER_HTTP_ADDR: 127.0.0.1
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/voirdire.json
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/voirdire.yml:ro
      - ./grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/voirdire.yml:ro
      - ./grafana/voirdire.json:/etc/grafana/dashboards/voirdire.json:ro
      - ./grafana/watch.json:/etc/grafana/dashboards/watch.json:ro

configs:
  api-token:
    content: ${VOIRDIRE_API_TOKEN:-no-token}

volumes:
  prometheus:
