# For a Prometheus on the same machine. From another, add `authorization: {credentials_file: FILE}`
# with an administrator's token, and `scheme: https`.
rule_files: [alerts.yml]
scrape_configs:
  - job_name: tranche
    scrape_interval: 15s
    static_configs:
      - targets: ["127.0.0.1:7447"]
