"""A sample agent and its traffic, for `routewatch demo`. Uses the public API only."""
