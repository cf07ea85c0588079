"""Run a learner's code under resource limits: `sandbox` sends a `submission` to a `worker` process."""
