global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: keyphrase
    static_configs:
      - targets: ["keyphrase:8000"]
