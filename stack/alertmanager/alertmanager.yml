route:
  receiver: on-call
  # One notification for each kind of trouble in each graph, however many routes it touches.
  group_by: [alertname, cluster, namespace, job, graph]
  group_wait: 10s
  group_interval: 5m
  repeat_interval: 4h

receivers:
  # As shipped, alerts only show at http://localhost:9093. To be told, uncomment and set the URL.
  - name: on-call
    # webhook_configs:
    #   - url: https://example.com/alerts
