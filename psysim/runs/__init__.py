"""Whole runs: the study engine and the reports, joined for Snakemake and for Python."""
