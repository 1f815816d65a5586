global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: stimmung
    # Compose answers a service's name with the addresses of all its replicas.
    dns_sd_configs:
      - names: [worker]
        type: A
        port: 8000
        refresh_interval: 15s
