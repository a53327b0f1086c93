title: Manhattan distance against sequential G-DINA
experiment: diagnosis
seed: 2020
replications: 30

settings:
  # 21 items, 40 steps, 5 attributes. From Ma and de la Torre (2016), A sequential cognitive
  # diagnosis model for polytomous responses, as used by Zhu, Kang and Hong.
  q: qc_matrix.csv
  model: ideal
  scoring: sequential
  # Assumed, since our copy of the paper does not say: see the report's assumptions below.
  population: uniform
  slip_rule: adjacent
  ties: random

factors:
  classifier:
    MDD: {method: mdd}
    # Assumed: step_needs, start and starts.
    seq-GDINA: {method: em, fitted_model: gdina, step_needs: cumulative, start: monotone, starts: 1}
  slip: [0.1, 0.2, 0.3]
  examinees: [100, 200, 300, 500, 1000, 2000]

report:
  aim: >-
    Compare Manhattan distance discrimination (MDD), which fits nothing, with the sequential G-DINA
    model on items scored in steps, as the sample shrinks and the scores get noisier.
  paper:
    source: >-
      Zhu Shihao, Kang Chunhua and Hong Qingyu, on scoring with a category-level Q-matrix, Study 1.
      The Q-matrix is that of Ma and de la Torre (2016).
    replications: 30
  assumptions:
    - {name: profiles, text: All 32 profiles are equally likely (setting population).}
    - name: slips
      text: >-
        A score slips to an adjacent one, either way with equal chance (setting slip_rule). The paper
        cites a rule of Zhang, Bao and Guo that our copy does not spell out. The choice matters:
        the other rules on offer lower MDD's PMR at slip 0.3 by 0.05 to 0.08.
    - name: ties
      text: >-
        Of several equally near profiles MDD takes one at random (setting ties); taking the first would
        favour non-mastery. The table of ties shows how often that happens.
    - name: matrix
      text: >-
        seq-GDINA is fitted with the cumulative Q-matrix (setting step_needs) and takes the most probable
        profile. With each step's own row it stays far below MDD, because slipped ideal scores do
        not follow that model.
    - name: start
      text: >-
        EM starts once, from probabilities that rise with mastery from 0.2 to 0.8 (settings start and
        starts). In small samples the result depends on the start, and this one narrows MDD's lead. The paper
        used the R package GDINA, which starts at random.
    - name: margin
      text: >-
        The paper's numbers are lost, so we take "matches" and "does not depend on" to mean a
        difference of at most 0.02 in PMR and 0.01 in AAMR.
  notes:
    - >-
      Our copy of the paper has lost its title, tables and figures. There are no published values
      to put beside ours, only the conclusions.
  labels:
    classifier: Method
    slip: Slip
    examinees: Examinees
    pmr: PMR
    aamr: AAMR
    tied: Share tied
    converged: Converged
  measures: [pmr, aamr]
  tables:
    - name: table-3
      caption: Shares of whole profiles (PMR) and of attributes (AAMR) that each method gets right.
      measures: [pmr, aamr]
      rows: [slip, examinees]
      columns: [measure, classifier]
    - name: ties
      caption: The share of examinees to whom several profiles are equally near.
      measures: tied
      subset: {classifier: MDD}
      rows: examinees
      columns: slip
  figures:
    - name: figure-1
      caption: The share of whole profiles that are right.
      measures: pmr
      x: examinees
      lines: classifier
      columns: slip
      log: x
    - name: figure-2
      caption: The share of attributes that are right.
      measures: aamr
      x: examinees
      lines: classifier
      columns: slip
      log: x
  claims:
    - text: Accuracy falls as slips become more likely.
      kind: falls
      measure: [pmr, aamr]
      factor: slip
    - text: MDD's PMR does not depend on the sample size.
      kind: flat
      measure: pmr
      factor: examinees
      subset: {classifier: MDD}
      margin: 0.02
      assumptions: [margin]
    - text: MDD's AAMR does not depend on the sample size.
      kind: flat
      measure: aamr
      factor: examinees
      subset: {classifier: MDD}
      margin: 0.01
      assumptions: [margin]
    - text: seq-GDINA improves with the sample size.
      kind: rises
      measure: [pmr, aamr]
      factor: examinees
      subset: {classifier: seq-GDINA}
      assumptions: [start]
    - text: seq-GDINA gains more from a large sample where slips are more likely.
      kind: rises
      measure: [pmr, aamr]
      change: {examinees: [100, 2000]}
      factor: slip
      subset: {classifier: seq-GDINA}
      assumptions: [start]
    - text: At slip 0.1, seq-GDINA matches MDD from 200 examinees.
      kind: agrees
      measure: pmr
      factor: classifier
      levels: [seq-GDINA, MDD]
      subset: {slip: 0.1, examinees: [200, 300, 500, 1000, 2000]}
      margin: 0.02
      assumptions: [margin, matrix, slips, start]
    - text: At slip 0.2, seq-GDINA matches MDD from 500 examinees.
      kind: agrees
      measure: pmr
      factor: classifier
      levels: [seq-GDINA, MDD]
      subset: {slip: 0.2, examinees: [500, 1000, 2000]}
      margin: 0.02
      assumptions: [margin, matrix, slips, start]
    - text: At slip 0.3, seq-GDINA matches MDD at 2000 examinees.
      kind: agrees
      measure: pmr
      factor: classifier
      levels: [seq-GDINA, MDD]
      subset: {slip: 0.3, examinees: 2000}
      margin: 0.02
      assumptions: [margin, matrix, slips, start]
    - text: MDD is the better method in small samples.
      kind: beats
      measure: [pmr, aamr]
      factor: classifier
      levels: [MDD, seq-GDINA]
      better: higher
      subset: {examinees: 100}
      assumptions: [start, matrix]
    - text: MDD is the one to choose below 1000 examinees.
      kind: no-worse
      measure: [pmr, aamr]
      factor: classifier
      levels: [MDD, seq-GDINA]
      better: higher
      subset: {examinees: [100, 200, 300, 500]}
      assumptions: [start, matrix, slips]
