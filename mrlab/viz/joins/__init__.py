"""The player's view of a join, and the comparison of strategies. Both read only the trace."""
