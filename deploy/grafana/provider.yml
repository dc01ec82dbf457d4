# For the monitoring profile of docker-compose.yml.
apiVersion: 1
providers:
  - name: weir
    options:
      path: /etc/grafana/dashboards
