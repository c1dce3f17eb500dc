apiVersion: 1
providers:
  - name: keyphrase
    type: file
    options:
      path: /etc/grafana/dashboards
