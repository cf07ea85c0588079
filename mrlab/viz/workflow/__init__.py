"""The view of a workflow's dependency graph, drawn from a `WorkflowReport`."""
