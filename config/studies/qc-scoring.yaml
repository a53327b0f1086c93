title: Sequential against non-sequential scoring of steps
experiment: diagnosis
seed: 2020
replications: 30

settings:
  # 21 items, 40 steps, 5 attributes. From Ma and de la Torre (2016), A sequential cognitive
  # diagnosis model for polytomous responses, as used by Zhu, Kang and Hong.
  q: qc_matrix.csv
  model: ideal
  method: mdd
  # Assumed, since our copy of the paper does not say: see the report's assumptions below.
  population: uniform
  slip_rule: adjacent
  ties: random

factors:
  scoring: [sequential, non-sequential]
  slip: [0.1, 0.2, 0.3]
  examinees: [100, 200, 300, 500, 1000, 2000]

report:
  aim: >-
    Compare two ways to score an item's steps, with Manhattan distance discrimination (MDD): a step
    counts only after all earlier ones (sequential), or each counts by itself (non-sequential).
  paper:
    source: >-
      Zhu Shihao, Kang Chunhua and Hong Qingyu, on scoring with a category-level Q-matrix, Study 2.
      The Q-matrix is that of Ma and de la Torre (2016).
    replications: 30
  assumptions:
    - {name: profiles, text: All 32 profiles are equally likely (setting population).}
    - name: slips
      text: >-
        A score slips to an adjacent one, either way with equal chance (setting slip_rule). The paper
        cites a rule of Zhang, Bao and Guo that our copy does not spell out. The choice matters:
        the other rules on offer lower the sequential PMR at slip 0.3 by 0.05 to 0.08.
    - name: ties
      text: >-
        Of several equally near profiles MDD takes one at random (setting ties); taking the first would
        favour non-mastery. The table of ties shows how often that happens.
    - name: margin
      text: >-
        The paper's numbers are lost, so we take "does not depend on" to mean a difference of at
        most 0.02 in PMR and 0.01 in AAMR.
  notes:
    - >-
      The scoring changes the data together with the classifier. So the two arms are not paired,
      and the study does not show that one rule is the better choice for given data. Using the
      wrong rule costs far more than the gap seen here: at slip 0.1, PMR drops from .93 to .55 when
      sequential data are classified as non-sequential, and from .99 to .79 the other way round.
      The study qc-mismatch shows this.
    - >-
      Our copy of the paper has lost its title, tables and figures. There are no published values
      to put beside ours, only the conclusions.
  labels:
    scoring: Scoring
    slip: Slip
    examinees: Examinees
    pmr: PMR
    aamr: AAMR
    tied: Share tied
  measures: [pmr, aamr]
  compare: [scoring]
  tables:
    - name: table-4
      caption: Shares of whole profiles (PMR) and of attributes (AAMR) that MDD gets right.
      measures: [pmr, aamr]
      rows: [slip, examinees]
      columns: [measure, scoring]
    - name: ties
      caption: The share of examinees to whom several profiles are equally near.
      measures: tied
      average: examinees
      rows: scoring
      columns: slip
  figures:
    - name: figure-3
      caption: The share of whole profiles that are right.
      measures: pmr
      x: examinees
      lines: scoring
      columns: slip
      log: x
    - name: figure-4
      caption: The share of attributes that are right.
      measures: aamr
      x: examinees
      lines: scoring
      columns: slip
      log: x
  claims:
    - text: Non-sequential scoring has the higher PMR in every condition.
      kind: beats
      measure: pmr
      factor: scoring
      levels: [non-sequential, sequential]
      better: higher
      assumptions: [slips]
    - text: Non-sequential scoring has the higher AAMR in every condition.
      kind: beats
      measure: aamr
      factor: scoring
      levels: [non-sequential, sequential]
      better: higher
      assumptions: [slips]
    - text: Accuracy falls as slips become more likely.
      kind: falls
      measure: [pmr, aamr]
      factor: slip
    - text: MDD's PMR does not depend on the sample size.
      kind: flat
      measure: pmr
      factor: examinees
      margin: 0.02
      assumptions: [margin]
    - text: MDD's AAMR does not depend on the sample size.
      kind: flat
      measure: aamr
      factor: examinees
      margin: 0.01
      assumptions: [margin]
