title: Selection rules in adaptive diagnosis
experiment: cd-cat
seed: 2015
replications: 20

settings:
  q: {attributes: 5, items: 300, fewest: 1, most: 3}
  model: gdina
  p0: [0.1, 0.3]
  p1: [0.7, 0.9]
  examinees: 1000
  max_items: 10

factors:
  selection: [random, KL, PWKL, MPWKL, GDI, SHE]

report:
  aim: >-
    Compare how well each rule diagnoses five attributes in ten items, from a bank of 300 G-DINA
    items, and how much its tests overlap.
  labels:
    selection: Selection rule
    pmr: Profiles right
    aamr: Attributes right
    max_exposure: Highest exposure rate
    overlap: Overlap
    unused: Share of items unused
  measures: [pmr, aamr, overlap]
  tables:
    - name: selection
      caption: Accuracy and use of the bank.
      measures: [pmr, aamr, max_exposure, overlap, unused]
      rows: selection
      columns: measure
  figures:
    - name: selection
      caption: Accuracy and overlap.
      measures: [pmr, aamr, overlap]
      x: selection
