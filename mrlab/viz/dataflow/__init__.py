"""The Data view of an RDD job: its operators, stages and partitions, and the lineage of each."""
