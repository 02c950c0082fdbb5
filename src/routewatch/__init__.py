"""Routing telemetry for LangGraph agents."""
