"""Bringing equal keys together: their forms and order, partitioners, the buffer, sorted runs and merges."""
