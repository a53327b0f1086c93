title: Priors on the profiles of 15 attributes, against the true parameters
experiment: diagnosis
seed: 2027
replications: 3

settings:
  q: {attributes: 15, items: 40}
  examinees: 2000
  p0: [0.1, 0.3]
  p1: [0.7, 0.9]

factors:
  model:
    DINA: {model: dina}
    G-DINA: {model: gdina}
  population:
    one cluster: {population: correlated, correlation: 0.7}
    three clusters: {population: clustered, clusters: 3, correlation: 0.7}
    opposed:
      correlation:
        - [1, .5, .5, .5, .5, .5, .5, .5, -.5, -.5, -.5, -.5, -.5, -.5, -.5]
        - [.5, 1, .5, .5, .5, .5, .5, .5, -.5, -.5, -.5, -.5, -.5, -.5, -.5]
        - [.5, .5, 1, .5, .5, .5, .5, .5, -.5, -.5, -.5, -.5, -.5, -.5, -.5]
        - [.5, .5, .5, 1, .5, .5, .5, .5, -.5, -.5, -.5, -.5, -.5, -.5, -.5]
        - [.5, .5, .5, .5, 1, .5, .5, .5, -.5, -.5, -.5, -.5, -.5, -.5, -.5]
        - [.5, .5, .5, .5, .5, 1, .5, .5, -.5, -.5, -.5, -.5, -.5, -.5, -.5]
        - [.5, .5, .5, .5, .5, .5, 1, .5, -.5, -.5, -.5, -.5, -.5, -.5, -.5]
        - [.5, .5, .5, .5, .5, .5, .5, 1, -.5, -.5, -.5, -.5, -.5, -.5, -.5]
        - [-.5, -.5, -.5, -.5, -.5, -.5, -.5, -.5, 1, .5, .5, .5, .5, .5, .5]
        - [-.5, -.5, -.5, -.5, -.5, -.5, -.5, -.5, .5, 1, .5, .5, .5, .5, .5]
        - [-.5, -.5, -.5, -.5, -.5, -.5, -.5, -.5, .5, .5, 1, .5, .5, .5, .5]
        - [-.5, -.5, -.5, -.5, -.5, -.5, -.5, -.5, .5, .5, .5, 1, .5, .5, .5]
        - [-.5, -.5, -.5, -.5, -.5, -.5, -.5, -.5, .5, .5, .5, .5, 1, .5, .5]
        - [-.5, -.5, -.5, -.5, -.5, -.5, -.5, -.5, .5, .5, .5, .5, .5, 1, .5]
        - [-.5, -.5, -.5, -.5, -.5, -.5, -.5, -.5, .5, .5, .5, .5, .5, .5, 1]
    independent: {population: independent}
    divergent hierarchy: {hierarchy: divergent}
    clusters with links: {population: clustered, hierarchy: "A1>A2>A3,A6>A7,A11>A12"}
  classifier:
    oracle: {method: oracle}
    default: {method: gibbs}
    higher-order: {method: gibbs, prior: higher-order, item_prior: fixed}
    Dirichlet: {method: gibbs, delta: 0.01, max_iterations: 16000}

report:
  aim: >-
    See how much each prior loses to the true parameters, when attributes go together in one
    cluster or several, pull apart, are independent, or have prerequisites.
  assumptions:
    - The Q-matrix is an identity block, then items with two or three attributes, spread evenly.
    - Guessing and slipping are drawn from 0.1 to 0.3. G-DINA's other groups lie at random between.
    - >-
      An attribute is mastered where a normal variable is above 0. The variables correlate 0.7
      inside a cluster. The opposed ones are two groups, with 0.5 inside each and −0.5 between.
      Under the divergent hierarchy, every allowed profile is as likely.
    - The samplers are told the true hierarchy. The oracle knows the items and the population.
    - All methods decide attribute by attribute.
    - >-
      Four chains run until they have converged, for at most 81,000 iterations. Under the Dirichlet prior
      (δ = 0.01), which mixes far more slowly, they stop at 16,000, and no claim rests on it.
  notes:
    - >-
      Where one trait cannot describe the population, the higher-order chains settle in different
      modes and do not converge. Those results are marked: they are what a user of that prior gets.
    - The higher-order arm has fixed priors on the items. The other two samplers pool the items.
  labels:
    model: Model
    population: Population
    classifier: Method
    pmr: Profiles right
    aamr: Attributes right
    item_rmse: Item RMSE
    converged: Converged
    rhat: Largest R-hat
    ess: Least ESS
    seconds: CPU seconds
  measures: [pmr, aamr]
  compare: classifier
  tables:
    - name: recovery
      caption: The shares of attributes and of whole profiles that are right.
      measures: [aamr, pmr]
      panels: measure
      rows: [model, population]
      columns: classifier
    - name: convergence
      caption: Convergence, its cost, and the error of the item parameters.
      measures: [converged, rhat, ess, seconds, item_rmse]
      subset: {classifier: [default, higher-order, Dirichlet]}
      rows: [model, population, classifier]
      columns: measure
  figures:
    - name: attributes
      caption: The share of attributes that are right.
      measures: aamr
      x: population
      lines: classifier
      rows: model
  claims:
    - text: >-
        With one cluster, several, or negative correlations, the default is within 0.015 of the
        true parameters in attribute accuracy.
      kind: no-worse
      measure: aamr
      factor: classifier
      levels: [default, oracle]
      better: higher
      margin: 0.015
      subset: {population: [one cluster, three clusters, opposed]}
    - text: >-
        With independent attributes and under hierarchies, the default loses at most 0.01 to the
        higher-order prior.
      kind: no-worse
      measure: aamr
      factor: classifier
      levels: [default, higher-order]
      better: higher
      margin: 0.01
      subset: {population: [independent, divergent hierarchy, clusters with links]}
    - text: With three clusters, the default classifies better than the higher-order prior.
      kind: beats
      measure: [aamr, pmr]
      factor: classifier
      levels: [default, higher-order]
      better: higher
      subset: {population: three clusters}
