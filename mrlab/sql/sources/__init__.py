"""Table sources: the schema, the statistics and the splits of each kind of table."""
