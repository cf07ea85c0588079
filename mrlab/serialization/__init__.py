"""Serialize records and user code. No other package imports cloudpickle or subclasses Pickler.

user_code, syntax          classify a definition as the user's or a library's; find its syntax tree
record_serializer          records, with the user's classes stored by name
closure_serializer         a job's functions, of which each attempt loads a private copy
snapshot_serializer        one function, with the current values of its variables
closure_pickler, classes   pickle definitions by value, for the three serializers above
cloudpickle_internals      the calls to cloudpickle's private names
portable_pickle            load records that another version of Python pickled
fingerprint                hash code and everything that it uses
"""
