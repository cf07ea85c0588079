"""Run jobs on a simulated cluster whose nodes can fail.

Read it in this order:

    plan             the interface that an engine implements
    stages           the stages and tasks that a planner yields
    workload         from a plan to a Run, and back for `what_if`
    driver           executes the commands of `mrlab.scheduler`, on a virtual or a wall clock
    running_attempt  the times of an attempt's steps
    fault_injector   crashes, slowdowns and preemptions
    executors        where task code runs; `mrlab.runtime` is what runs there
"""
