"""The binder: sqlglot parses the query, and this package resolves names and types into a logical plan."""
