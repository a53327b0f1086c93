title: Classifiers under a Q-matrix with errors
experiment: diagnosis
seed: 2024
replications: 30

settings:
  q: {attributes: 5, items: 30, structure: identifiable}
  model: gdina
  p0: [0.05, 0.25]
  p1: [0.75, 0.95]
  population: correlated
  correlation: 0.3

factors:
  classifier:
    oracle: {method: oracle}
    DINA: {method: em, fitted_model: dina}
    G-DINA: {method: em, fitted_model: gdina}
    NPC: {method: npc}
    GNPC: {method: gnpc}
  q_errors: [0, 0.1, 0.2]
  examinees: [50, 200, 1000]

report:
  aim: >-
    See how fitted models and distance classifiers bear wrong entries in the Q-matrix, in small and
    larger samples. The oracle knows the true Q-matrix and parameters, and so marks the ceiling.
  assumptions:
    - Answers follow G-DINA, with a new identifiable Q-matrix and new items in each replication.
    - Attributes come from normal variables that correlate 0.3.
    - >-
      Wrong entries are drawn at random among all 150, but never empty a row or a column. Every
      classifier gets the same answers and the same wrong entries.
  labels:
    classifier: Classifier
    q_errors: Wrong Q entries
    examinees: Examinees
    pmr: PMR
    aamr: AAMR
  measures: [pmr, aamr]
  compare: [classifier]
  tables:
    - name: accuracy
      caption: Shares of whole profiles (PMR) and of attributes (AAMR) that are right.
      measures: [pmr, aamr]
      panels: measure
      rows: [examinees, q_errors]
      columns: classifier
  figures:
    - name: accuracy
      caption: Accuracy as the Q-matrix gets worse.
      measures: [pmr, aamr]
      x: q_errors
      lines: classifier
      rows: measure
      columns: examinees
