"""Copying the lessons to a learner's directory, and updating those copies to the installed version.

baselines        the cell hashes of the lesson that a copy was made from
merge            the three-way merge of a baseline, the learner's cells and the installed cells
internal_names   rewriting code that uses the internal names that the lessons of 0.1.0 imported
copies           reading, backing up and writing the notebook files
"""
