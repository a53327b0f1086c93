title: Exposure control in adaptive testing
experiment: cat
seed: 1985
replications: 20

settings:
  examinees: 2000
  estimator: eap
  max_items: 20

factors:
  control:
    none: {exposure: none}
    randomesque: {exposure: randomesque, randomesque_items: 5}
    sympson-hetter: {exposure: sympson-hetter, exposure_target: 0.2}
    a-stratified: {selection: a-stratified, strata: 4, start_spread: 1}
    progressive: {exposure: progressive, exposure_target: 0.2}

report:
  aim: >-
    See how much precision each kind of exposure control gives up, and how much more evenly it
    uses a bank of 520 three-parameter items.
  notes:
    - >-
      Stratification has no random element, so its tests start at a random ability between −1
      and 1. From a common start, everyone would get the same first item.
  labels:
    control: Exposure control
    rmse: RMSE
    max_exposure: Highest exposure rate
    overlap: Overlap
    chi_square: χ²
    unused: Share of items unused
  measures: [rmse, max_exposure, overlap, unused]
  tables:
    - name: exposure
      caption: Precision and use of the bank in tests of 20 items.
      measures: [rmse, max_exposure, overlap, chi_square, unused]
      rows: control
      columns: measure
  figures:
    - name: exposure
      caption: Precision and use of the bank in tests of 20 items.
      measures: [rmse, max_exposure, overlap, unused]
      x: control
