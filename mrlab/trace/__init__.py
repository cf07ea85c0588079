"""The result of a job: its events, counters and output, and the analyses that are derived from them."""
