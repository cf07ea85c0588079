"""Reports: the plain data that an engine passes to `mrlab.display`, and that `mrlab.viz` renders."""
