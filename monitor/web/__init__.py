"""What the daemon serves: the API, the Prometheus metrics, the probes and the dashboard."""
