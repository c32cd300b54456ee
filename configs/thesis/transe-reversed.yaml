config: thesis/transe
reverse_sign: true
