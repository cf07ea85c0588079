"""What runs inside a task, for every engine: its context, user functions, sorting, shuffle and output."""
