"""Writes a fused group as loops in Python, and compiles, checks and times them.

`plan` describes the group, `code` writes its two forms, and `lab` has them run in `host`.
"""
