"""Summaries, tables, figures and verdicts, made from a cube alone."""
