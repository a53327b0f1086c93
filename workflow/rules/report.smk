rule report:
    """Reduce a cube to its summary, tables, figures and page."""
    input:
        lambda wildcards: jobs.receipts("simulate", wildcards.study),
    output:
        "receipts/{study}.report",
    resources:
        canvas=1,
    run:
        jobs.do("report", wildcards.study)
