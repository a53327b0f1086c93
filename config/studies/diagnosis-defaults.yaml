title: The default estimator against known truths
experiment: diagnosis
seed: 2027
replications: 12

settings:
  reported_accuracy: true

factors:
  # A fraction of the full design. Each name gives attributes, examinees and model.
  design:
    3, 50, DINA, weak: {q.attributes: 3, q.items: 15, examinees: 50, model: dina, p0: &weak0 [0.2, 0.4], p1: &weak1 [0.6, 0.8]}
    5, 50, G-DINA, good, correlated, missing: {q.attributes: 5, q.items: 30, examinees: 50, model: gdina, p0: &good0 [0.05, 0.2], p1: &good1 [0.8, 0.95], correlation: 0.5, missing: 0.2}
    4, 100, G-DINA, weak: {q.attributes: 4, q.items: 20, examinees: 100, model: gdina, p0: *weak0, p1: *weak1}
    4, 100, G-DINA, weak, correlated: {q.attributes: 4, q.items: 20, examinees: 100, model: gdina, p0: *weak0, p1: *weak1, correlation: 0.5}
    8, 100, DINA, good: {q.attributes: 8, q.items: 40, examinees: 100, model: dina, p0: *good0, p1: *good1}
    6, 300, G-DINA, weak, missing: {q.attributes: 6, q.items: 30, examinees: 300, model: gdina, p0: *weak0, p1: *weak1, missing: 0.2}
    4, 300, DINA, good, correlated: {q.attributes: 4, q.items: 20, examinees: 300, model: dina, p0: *good0, p1: *good1, correlation: 0.5}
    15, 300, DINA, good, correlated, missing: {q.attributes: 15, q.items: 45, examinees: 300, model: dina, p0: *good0, p1: *good1, correlation: 0.5, missing: 0.2}
    5, 1000, G-DINA, good: {q.attributes: 5, q.items: 30, examinees: 1000, model: gdina, p0: *good0, p1: *good1}
    8, 1000, DINA, weak, correlated: {q.attributes: 8, q.items: 40, examinees: 1000, model: dina, p0: *weak0, p1: *weak1, correlation: 0.5}
    15, 1000, G-DINA, good: {q.attributes: 15, q.items: 45, examinees: 1000, model: gdina, p0: *good0, p1: *good1}
    3, 5000, G-DINA, weak, correlated: {q.attributes: 3, q.items: 24, examinees: 5000, model: gdina, p0: *weak0, p1: *weak1, correlation: 0.5}
    6, 5000, DINA, weak, missing: {q.attributes: 6, q.items: 30, examinees: 5000, model: dina, p0: *weak0, p1: *weak1, missing: 0.2}
    8, 5000, G-DINA, good, correlated, missing: {q.attributes: 8, q.items: 40, examinees: 5000, model: gdina, p0: *good0, p1: *good1, correlation: 0.5, missing: 0.2}
  estimator:
    default: {method: auto}
    EM: {method: em}
    Bayes-modal: {method: bayes-modal}
    Gibbs: {method: gibbs, chains: 2, iterations: 1500}
    Gibbs, higher-order: {method: gibbs, prior: higher-order, chains: 2, iterations: 1500}
    Gibbs, Dirichlet: {method: gibbs, prior: dirichlet, chains: 2, iterations: 1500}

exclude:
  - design: ["15, 300, DINA, good, correlated, missing", "15, 1000, G-DINA, good"]
    estimator: [EM, Bayes-modal]

report:
  aim: >-
    See whether the estimator that psysim fit chooses diagnoses as well as any other setting, and
    whether the accuracy that it reports is the one that it has.
  assumptions:
    - The fitted model and the Q-matrix are the true ones.
    - >-
      Good items have guessing and slipping from 0.05 to 0.2, and weak ones from 0.2 to 0.4. Profiles
      are uniform, or come from normal variables that correlate 0.5. Where answers are missing, a
      fifth are, completely at random.
    - name: chains
      text: >-
        The default's chains run until they have converged. To keep the study short, the other
        samplers run two chains of 1,500, and EM and Bayes-modal EM are left out at 15 attributes.
  notes:
    - A design is named by its attributes, examinees, model and items.
    - The designs marked § in the tables have one Q-matrix, and the others four.
    - Where EM gives no accuracy, its overstatement is left out of the mean.
  labels:
    design: Design
    estimator: Estimator
    pmr: PMR
    aamr: AAMR
    pmr_overstated: Reported less real PMR
    aamr_overstated: Reported less real AAMR
    accuracy_given: Share with an accuracy
    chose_em: Share left to EM
  measures: [pmr, aamr, pmr_overstated, aamr_overstated]
  compare: estimator
  tables:
    - name: accuracy
      caption: Shares of whole profiles (PMR) and of attributes (AAMR) that are right.
      measures: [pmr, aamr]
      panels: measure
      rows: design
      columns: estimator
    - name: reported
      caption: The accuracy that each estimator reports, less the one that it has.
      measures: [pmr_overstated, aamr_overstated, accuracy_given]
      panels: measure
      rows: design
      columns: estimator
    - name: choice
      caption: How often the default finds the data ample for maximum likelihood.
      measures: chose_em
      subset: {estimator: default}
      rows: design
  figures:
    - name: reported
      caption: The default's reported accuracy, less the one that it has.
      measures: [pmr_overstated, aamr_overstated]
      subset: {estimator: default}
      x: design
      lines: measure
      reference: 0
  claims:
    - text: Below 100 examinees, the default reports its accuracy to within 0.10.
      kind: near
      measure: [pmr_overstated, aamr_overstated]
      value: 0
      margin: 0.1
      subset:
        estimator: default
        design: ["3, 50, DINA, weak", "5, 50, G-DINA, good, correlated, missing"]
      assumptions: chains
    - text: From 100 examinees, the default reports its accuracy to within 0.05.
      kind: near
      measure: [pmr_overstated, aamr_overstated]
      value: 0
      margin: 0.05
      subset:
        estimator: default
        design:
          - 4, 100, G-DINA, weak
          - 4, 100, G-DINA, weak, correlated
          - 8, 100, DINA, good
          - 6, 300, G-DINA, weak, missing
          - 4, 300, DINA, good, correlated
          - 15, 300, DINA, good, correlated, missing
          - 5, 1000, G-DINA, good
          - 8, 1000, DINA, weak, correlated
          - 15, 1000, G-DINA, good
          - 3, 5000, G-DINA, weak, correlated
          - 6, 5000, DINA, weak, missing
          - 8, 5000, G-DINA, good, correlated, missing
      assumptions: chains
    - text: The default is within 0.02 of every other setting.
      kind: no-worse
      measure: [pmr, aamr]
      factor: estimator
      levels: [default, EM, Bayes-modal, Gibbs, "Gibbs, higher-order", "Gibbs, Dirichlet"]
      better: higher
      margin: 0.02
      assumptions: chains
