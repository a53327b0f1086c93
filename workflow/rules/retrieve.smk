rule retrieve:
    """Fetch a study's outside data, or copy them from a local folder, and check their hashes."""
    output:
        "receipts/{study}.retrieve",
    run:
        jobs.do("retrieve", wildcards.study)
