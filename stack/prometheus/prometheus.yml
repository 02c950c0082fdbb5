global:
  # Grafana's `timeInterval` (../grafana/datasources/prometheus.yml) must say the same.
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - /etc/routewatch/*.rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]

scrape_configs:
  - job_name: agents
    file_sd_configs:
      - files: [targets.yml]
        refresh_interval: 30s
