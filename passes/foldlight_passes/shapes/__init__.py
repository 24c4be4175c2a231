"""Shape inference: what is known of each value's type, shape and, if it is small, elements.

Start with `fact` (what is known) and `analysis` (who keeps it up to date). `dims` is the arithmetic
of symbolic lengths, and `operators/` says what each operator does to a fact.
"""
