# The published metrics, as printed, keyed by the recipe that reproduces each row.

# Rosset (2017), on FB15k. Each cell is raw / filtered. The columns are mean rank, median rank,
# MRR × 100 and Hits@10 in percent, each for relations and then for entities.
thesis:
  micro:
    # Table 4.2.
    thesis/unstructured-dot: [~, 1172 / 1077, ~, 377 / 312, ~, 2.9 / 3.83, ~, 7.02 / 9.14]
    thesis/modele: [2.01 / 1.66, 460 / 363, 1 / 1, 84 / 50, 79.2 / 89.9, 13.8 / 22.1, 99.1 / 99.2, 24.7 / 34.0]
    thesis/bilinear: [3.09 / 2.75, 182 / 84.4, 1 / 1, 21 / 7, 83.3 / 94.4, 20.9 / 36.1, 99.5 / 99.5, 38.7 / 56.1]
    thesis/bilinear-diag: [7.057 / 6.74, 229 / 129, 2 / 2, 33 / 17, 54.1 / 56.8, 15.0 / 23.3, 89.9 / 90.8, 30.8 / 42.5]
    thesis/transe: &transe [5.3 / 4.9, 800 / 725, 2 / 2, 79 / 46, 54.1 / 58.9, 13.6 / 19.6, 94.1 / 94.6, 24.9 / 32.4]
    thesis/transe-reversed: *transe
    thesis/modele-x-100: [2.89 / 2.56, 186 / 82.5, 1 / 1, 16 / 5, 77.6 / 86.4, 23.6 / 40.6, 97.1 / 97.3, 43.3 / 62.9]
    thesis/modele-x-200: [2.68 / 2.34, 188 / 80, 1 / 1, 11 / 2, 79.7 / 89.4, 27.1 / 53.8, 98.1 / 98.2, 49.8 / 76.6]
    thesis/modele-x-500: [2.37 / 2.04, 168 / 54.6, 1 / 1, 9 / 1, 79.5 / 88.4, 29.3 / 64.4, 98.4 / 98.5, 53.4 / 83.4]
    thesis/modele-xl: [~, 223 / 124, ~, 28 / 11, ~, 17.8 / 30.2, ~, 33.6 / 49.2]
    # Table 4.5.
    thesis/modele-x-300: [2.55 / 2.22, 175 / 63.9, 1 / 1, 10 / 2, 78.3 / 86.9, 28.0 / 55.8, 97.9 / 98.1, 50.9 / 77.7]
    thesis/modele-x-300-no-relation-loss: [25.6 / 25.3, 171 / 60.2, 10 / 9, 8 / 1, 32.8 / 33.2, 29.8 / 66.9, 50.9 / 51.7, 54.5 / 85.5]
  macro:
    # Table 4.3.
    thesis/modele: [4.72 / 4.08, 151 / 129, 4 / 3, 13.5 / 9, 54.7 / 66.6, 25.9 / 34.5, 93.7 / 94.3, 47.9 / 56.5]
    thesis/bilinear: [14.2 / 13.6, 172 / 151, 13 / 12, 11 / 6, 60.4 / 74.5, 30.1 / 41.3, 92.3 / 92.8, 52.2 / 62.0]
    thesis/bilinear-diag: [53.7 / 53.1, 284 / 264, 50 / 49, 41 / 33, 14.8 / 15.9, 15.9 / 19.8, 35.1 / 36.2, 30.6 / 35.3]
    thesis/transe: [61.7 / 61.1, 745 / 725, 58 / 57, 23 / 19, 24.3 / 27.6, 22.0 / 27.6, 59.9 / 61.5, 39.3 / 45.1]
    thesis/modele-x-100: [37.2 / 36.6, 121 / 100, 36 / 35, 8 / 3.5, 30.5 / 36.3, 35.4 / 48.4, 58.7 / 60.3, 59.3 / 70.4]
    thesis/modele-x-200: [38.9 / 38.2, 151 / 129, 37.5 / 37, 6 / 2, 38.5 / 46.6, 38.7 / 56.9, 69.1 / 70.2, 64.2 / 78.7]
    thesis/modele-x-500: [24.8 / 24.1, 88.3 / 64.9, 23.7 / 23, 4.5 / 1, 40.4 / 48.9, 44.3 / 66.9, 74.4 / 75.1, 68.7 / 84.1]
    thesis/modele-xl: [~, 466 / 447, ~, 17.5 / 11.5, ~, 22.4 / 32.2, ~, 42.3 / 52.2]
    # Table 4.5.
    thesis/modele-x-300: [29.3 / 28.7, 97.6 / 74.6, 28 / 27, 5 / 2, 36.3 / 43.9, 42.4 / 61.9, 68.4 / 69.7, 66.4 / 80.4]
    thesis/modele-x-300-no-relation-loss: [~, ~, ~, ~, ~, ~, ~, ~]

# Yang et al. (2015), table 2: filtered MRR, and Hits@10 in percent.
yang:
  yang/fb15k-ntn: [0.25, 41.4]
  yang/fb15k-bilinear-linear: [0.30, 49.0]
  yang/fb15k-transe: [0.32, 53.9]
  yang/fb15k-bilinear: [0.31, 51.9]
  yang/fb15k-distmult: [0.35, 57.7]
  yang/fb15k-401-ntn: [0.24, 40.5]
  yang/fb15k-401-bilinear-linear: [0.30, 49.4]
  yang/fb15k-401-transe: [0.32, 54.7]
  yang/fb15k-401-bilinear: [0.32, 52.2]
  yang/fb15k-401-distmult: [0.36, 58.5]
  yang/wn18-ntn: [0.53, 66.1]
  yang/wn18-bilinear-linear: [0.87, 91.6]
  yang/wn18-transe: [0.38, 90.9]
  yang/wn18-bilinear: [0.89, 92.8]
  yang/wn18-distmult: [0.83, 94.2]
  # Table 3.
  yang/fb15k-401-distmult-tanh: [0.39, 63.3]

# Table 3: MAP with type checking, in percent.
yang_map:
  yang/fb15k-401-distmult: 64.5
  yang/fb15k-401-distmult-tanh: 76.0
