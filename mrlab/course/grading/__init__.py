"""`mrlab grade`: run each notebook, collect the functions that it passes to `check`, and check them."""
