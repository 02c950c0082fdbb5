"""The source of dashboards/*.rules.yml. Rewrite them with `python -m scripts.rules`."""
