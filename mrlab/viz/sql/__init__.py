"""Views of a query: the annotated plan, and the stages' progress in the player."""
