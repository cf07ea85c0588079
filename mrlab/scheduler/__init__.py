"""The scheduler: a state machine that decides which task runs where, and what to rerun after a failure.

It reads no clock, does no I/O and knows no engine. A *block* is the output of one task. A *service* is a
long-running workload that can claim slots from any job. A *speculative attempt*, which the MapReduce paper
calls a backup task, duplicates a slow attempt.

Read it in this order:

    messages       the events that it receives and the commands that it returns
    state_machine  how each event is handled
    task_graph     dependencies between tasks, and the recovery rule
    slots          which slots are free
    policies       task placement and speculative execution, which a user can replace
"""
