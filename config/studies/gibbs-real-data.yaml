title: Sequential Gibbs sampling on the fraction subtraction and TIMSS 2007 data
experiment: gibbs-fit
seed: 2021
replications: 1

# Retrieved once and checked by hash. Without a network: psysim run gibbs-real-data --data FOLDER
sources:
  fraction_data.rda:
    url: https://raw.githubusercontent.com/r-dcm/dcmdata/b32dd6eba5e5343d20a654bab912581ceccbf6c4/data/fraction_data.rda
    sha256: 711ec8c8d197e293a60e6830a47992cfbc7f2d9b63a5dbd0d9ea5d90a0b65a1b
  fraction_qmatrix.rda:
    url: https://raw.githubusercontent.com/r-dcm/dcmdata/b32dd6eba5e5343d20a654bab912581ceccbf6c4/data/fraction_qmatrix.rda
    sha256: 9ee088f45b7b4315a3b1da073111c1520be2f40c64dbe193a8e43adb5b3793b9
  timss07_data.rda:
    url: https://raw.githubusercontent.com/r-dcm/dcmdata/b32dd6eba5e5343d20a654bab912581ceccbf6c4/data/timss07_data.rda
    sha256: d5a785c008a0c2af71b56e77a089d9bbffa9d3e0a344c6157b529f8a76f38a5b
  timss07_skill_qmatrix.rda:
    url: https://raw.githubusercontent.com/r-dcm/dcmdata/b32dd6eba5e5343d20a654bab912581ceccbf6c4/data/timss07_skill_qmatrix.rda
    sha256: dc02793cc17ba48046e1bee514185a25e042ab5bab389f8b2343c605f05e8800

# The lengths keep the study to a few minutes.
factors:
  data:
    fraction: {responses: fraction_data.rda, q: fraction_qmatrix.rda, max_iterations: 243000}
    TIMSS: {responses: timss07_data.rda, q: timss07_skill_qmatrix.rda, max_iterations: 81000}
  model:
    DINA: {model: dina}
    GDINA: {model: gdina}
  prior:
    dirichlet-1: {prior: dirichlet, delta: 1, item_prior: fixed}
    dirichlet-0.01: {prior: dirichlet, delta: 0.01, item_prior: fixed, iterations: 27000}
    default: {prior: correlated}

report:
  aim: >-
    Fit DINA and G-DINA to the two real data sets of the paper, with 8 and 15 attributes, and see
    how much the estimates depend on the prior for the profiles and whether the chains converge.
  paper:
    source: >-
      Wang, Shi, Zhang and Xu (2021), Sequential Gibbs sampling algorithm for cognitive diagnosis
      models with many attributes, Multivariate Behavioral Research,
      doi 10.1080/00273171.2021.1896352.
  assumptions:
    - >-
      Our copy of the paper names the two data sets but has no estimates, so there is nothing
      published to compare with. The priors and the length of the chains are our choices.
    - >-
      Under the paper's Dirichlet prior, guessing and slipping have Beta(1, 1) priors. The default
      learns the attributes' correlations, and pools the items. G-DINA has a probit link and is
      fully monotone.
    - G-DINA items with four attributes or more learn how far to shrink their coefficients.
    - >-
      Four chains run until R-hat is at most 1.01 and the effective sample size at least 400 for
      every item parameter and prevalence, or to 243,000 iterations on fraction subtraction and
      81,000 on TIMSS. Under δ = 0.01, which mixes most slowly, they have 27,000 iterations.
  notes:
    - >-
      Both Q-matrices measure most attributes only together with others. The data then say little
      about some parameters, and some chains do not converge. Those results are marked. A parameter
      counts as undetermined if its 95% interval is wider than 0.4, or its chains disagree.
    - >-
      The Dirichlet prior adds 2^K δ imaginary students, spread evenly over the profiles. On TIMSS
      they number 32,768 with δ = 1 and 328 with δ = 0.01, beside 698 real ones. That is why those
      prevalences lie near 0.5: their narrow intervals come from the prior, not from the answers.
    - For G-DINA, guessing is P(0), with none of an item's attributes, and slipping is 1 − P(1).
    - >-
      Fraction subtraction: 536 students, 20 items. Collected by K. K. Tatsuoka (1984, 1990) and
      published by C. Tatsuoka (2002); Q-matrix by de la Torre and Douglas (2004).
    - >-
      TIMSS 2007, grade 4 mathematics, booklets 4 and 5: 698 students and 25 items, of which 354
      students saw only 11. Collected by the IEA; Q-matrix by Lee, Park and Taylan (2011). Sources
      disagree on whether these are the Austrian or the United States students, so the estimates
      of Lee et al. may not apply to them.
    - Both come from the R package dcmdata (MIT licence, copyright 2025 dcmdata authors).
  labels:
    data: Data
    model: Model
    prior: Prior
    item: Item
    attribute: Attribute
    group: Item and pattern
    guess: Guessing
    slip: Slipping
    probability: P(right)
    prevalence: Prevalence
    pair: Attributes
    correlation: Correlation
    undetermined: Undetermined
    open_parameter: Parameter
    open_lower: 2.5% point
    open_upper: 97.5% point
    open_rhat: R-hat
    open_ess: ESS
    guess_sd: posterior SDs
    slip_sd: posterior SDs
    probability_sd: posterior SDs
    prevalence_sd: posterior SDs
    correlation_sd: posterior SDs
    guess_lower: the posterior's 2.5% point
    guess_upper: its 97.5% point
    slip_lower: the posterior's 2.5% point
    slip_upper: its 97.5% point
    prevalence_lower: the posterior's 2.5% point
    prevalence_upper: its 97.5% point
    converged: Converged
    rhat: Largest R-hat
    ess: Least ESS
    chain_length: Iterations
    trace: Value
    draw: Place in the kept part of the chain
    chain: Chain
    parameter: Parameter
  measures: [converged, rhat, ess, chain_length]
  compare: []
  errors:
    guess: guess_sd
    slip: slip_sd
    probability: probability_sd
    prevalence: prevalence_sd
    correlation: correlation_sd
  intervals:
    guess: [guess_lower, guess_upper]
    slip: [slip_lower, slip_upper]
    prevalence: [prevalence_lower, prevalence_upper]
  tables:
    - name: convergence
      caption: Convergence of the item parameters and prevalences.
      measures: [converged, rhat, ess, chain_length, undetermined]
      rows: [data, model, prior]
      columns: measure
    - name: undetermined
      caption: The parameters that the data do not determine, under the default prior.
      measures: [open_lower, open_upper, open_rhat, open_ess]
      subset: {prior: default}
      rows: [data, model, open_parameter]
      columns: measure
    - name: fraction-items
      caption: Fraction subtraction. Posterior means and SDs of guessing and slipping.
      measures: [guess, slip]
      subset: {data: fraction}
      rows: item
      columns: [prior, measure]
      panels: model
      decimals: 3
    - name: fraction-groups
      caption: Fraction subtraction, G-DINA. The chance of a right answer by pattern of attributes.
      measures: probability
      subset: {data: fraction, model: GDINA}
      rows: group
      columns: prior
      decimals: 3
    - name: fraction-prevalences
      caption: Fraction subtraction. The share of students who master each attribute.
      measures: prevalence
      subset: {data: fraction}
      rows: attribute
      columns: [model, prior]
      decimals: 3
    - name: timss-items
      caption: TIMSS 2007. Posterior means and SDs of guessing and slipping.
      measures: [guess, slip]
      subset: {data: TIMSS}
      rows: item
      columns: [prior, measure]
      panels: model
      decimals: 3
    - name: timss-groups
      caption: TIMSS 2007, G-DINA. The chance of a right answer by pattern of attributes.
      measures: probability
      subset: {data: TIMSS, model: GDINA}
      rows: group
      columns: prior
      decimals: 3
    - name: timss-prevalences
      caption: TIMSS 2007. The share of students who master each attribute.
      measures: prevalence
      subset: {data: TIMSS}
      rows: attribute
      columns: [model, prior]
      decimals: 3
    - name: fraction-correlations
      caption: Fraction subtraction. The correlations of the attributes' latent variables.
      measures: correlation
      subset: {data: fraction, prior: default}
      rows: pair
      columns: model
      decimals: 2
  figures:
    - name: fraction-items
      caption: Fraction subtraction. Guessing and slipping.
      measures: [guess, slip]
      subset: {data: fraction}
      x: item
      lines: prior
      rows: [measure, model]
    - name: fraction-prevalences
      caption: Fraction subtraction. Prevalences.
      measures: prevalence
      subset: {data: fraction}
      x: attribute
      lines: prior
      rows: model
    - name: fraction-traces
      caption: Fraction subtraction. Traces of the four chains under the default prior.
      measures: trace
      subset: {data: fraction, prior: default}
      x: draw
      lines: chain
      rows: parameter
      columns: model
    - name: timss-items
      caption: TIMSS 2007. Guessing and slipping.
      measures: [guess, slip]
      subset: {data: TIMSS}
      x: item
      lines: prior
      rows: [measure, model]
    - name: timss-prevalences
      caption: TIMSS 2007. Prevalences.
      measures: prevalence
      subset: {data: TIMSS}
      x: attribute
      lines: prior
      rows: model
    - name: timss-traces
      caption: TIMSS 2007. Traces of the four chains under the default prior.
      measures: trace
      subset: {data: TIMSS, prior: default}
      x: draw
      lines: chain
      rows: parameter
      columns: model
