# For the monitoring profile of docker-compose.yml.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: weir
    static_configs:
      - targets: ["weir:19091"]
