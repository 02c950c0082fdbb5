"""Where records go: one backend per file. Knows nothing of LangGraph."""
