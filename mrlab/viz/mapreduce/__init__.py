"""The captions and Data views of a MapReduce run."""
