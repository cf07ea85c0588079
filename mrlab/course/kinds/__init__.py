"""Kinds of exercise. Each defines how to run an answer, its variations, and how to diagnose a failure."""
