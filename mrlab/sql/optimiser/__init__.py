"""The optimiser: rules that turn a plan into a cheaper one with the same result.

filters     predicate pushdown
join_order  greedy join reordering, smallest estimated result first
columns     column pruning
exchanges   exchange placement: broadcast or repartition, and partial aggregation
estimates   cardinality estimation, on which the cost-based choices depend
"""
