apiVersion: 1
providers:
  - name: Stimmung
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards
