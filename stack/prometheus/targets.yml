# What Prometheus scrapes. It reads this file again when it changes.
# Each `job` is a deployment with baselines of its own; its replicas go in one `targets` list.
- targets: [demo:9464]
  labels: {job: demo}

# To watch an agent that runs on this computer, uncomment:
# - targets: [host.docker.internal:9464]
#   labels: {job: my-agent}
