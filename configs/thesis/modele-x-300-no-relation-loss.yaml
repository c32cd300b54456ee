config: thesis/modele-x-300
relation_weight: 0
