title: Classifying under the wrong scoring rule
experiment: diagnosis
seed: 2020
replications: 30

settings:
  # From Ma and de la Torre (2016), A sequential cognitive diagnosis model for polytomous responses.
  q: qc_matrix.csv
  model: ideal
  examinees: 1000
  method: mdd

factors:
  scoring: [sequential, non-sequential]
  fitted_scoring: [sequential, non-sequential]
  slip: [0.1, 0.2, 0.3]

report:
  aim: >-
    See what Manhattan distance discrimination (MDD) loses when it assumes another scoring of the
    steps than the one that made the data. Both classifiers get the same answers.
  assumptions:
    - All 32 profiles are equally likely.
    - A score slips to an adjacent one.
    - Of several equally near profiles MDD takes one at random.
  labels:
    scoring: True scoring
    fitted_scoring: Assumed scoring
    slip: Slip
    pmr: PMR
    aamr: AAMR
  measures: [pmr, aamr]
  tables:
    - name: accuracy
      caption: Shares of whole profiles (PMR) and of attributes (AAMR) that are right.
      measures: [pmr, aamr]
      rows: [scoring, slip]
      columns: [measure, fitted_scoring]
  figures:
    - name: accuracy
      caption: Accuracy under the right and the wrong scoring rule.
      measures: [pmr, aamr]
      x: slip
      lines: fitted_scoring
      rows: measure
      columns: scoring
  claims:
    - text: Sequential data are best classified as sequential.
      kind: beats
      measure: [pmr, aamr]
      factor: fitted_scoring
      levels: [sequential, non-sequential]
      better: higher
      subset: {scoring: sequential}
    - text: Non-sequential data are best classified as non-sequential.
      kind: beats
      measure: [pmr, aamr]
      factor: fitted_scoring
      levels: [non-sequential, sequential]
      better: higher
      subset: {scoring: non-sequential}
