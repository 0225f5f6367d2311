# evalmon serve --config config/fraud.yaml
# A fraud model of which only chargebacks are reported. See docs/watch-a-model.md.

windows: [7d]
segments: [country]
at_fpr: [0.01]  # the recall that it reaches if 1% of good payments may be stopped

join:
  default_label: 0  # no chargeback means no fraud
  default_after: 45d  # once chargebacks have had time to come
  default_unless: action=block  # a blocked payment can bring none
