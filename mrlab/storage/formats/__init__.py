"""File formats.

    text, lines, signatures              read and write lines; reject binary formats passed as text
    csv_files, json_lines, parquet       the readers behind `read_csv`, `read_jsonl` and `read_parquet`
    csv_arrow, json_arrow                Arrow fast paths, which agree with those readers or decline
    delimiters, csv_header, csv_layout   infer the delimiter, the header and the columns
    csv_records                          find record boundaries
    value_patterns, type_inference       recognize a field's type, and infer a column's type
    values                               parse numbers, dates and booleans
    columns, partitions                  column names, and Hive-style partition columns

This module imports none of them, so that a job that reads text loads neither the table readers nor Arrow.
"""
