"""Real systemd hosts and a real Kubernetes cluster on one machine. See docs/testing.md."""
