# What `psysim run` runs when no study is named.
studies: [cat-estimators, qc-methods, qc-scoring, gibbs-recovery, gibbs-scaling]

# results: results
# data: downloads                  # a local folder with the studies' `sources`
# scheduler: tls://head-node:8786  # an existing Dask cluster

# Workers from a job queue. See docs/clusters.md.
# cluster:
#   kind: slurm
#   jobs: 4
#   cores: 16
#   memory: 32GB
#   walltime: "02:00:00"
