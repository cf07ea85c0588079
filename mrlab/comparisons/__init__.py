"""Programs that run one computation on several engines. `pregel` and `dataflow` export them."""
