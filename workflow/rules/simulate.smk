rule simulate:
    """Compute on Dask the replications that the cache lacks, and publish the study's cube."""
    input:
        lambda wildcards: jobs.receipts("retrieve", wildcards.study),
    output:
        "receipts/{study}.simulate",
    run:
        jobs.do("simulate", wildcards.study)
