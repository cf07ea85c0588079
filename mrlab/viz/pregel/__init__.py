"""The Data view of a Pregel run: the graph if it is small, and otherwise message and progress charts."""
