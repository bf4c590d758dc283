_counts:
  - &good [85, 15, 15, 85]
  - &bad [55, 45, 45, 55]
  - &awful [25, 75, 75, 25]
  - &collapsed [0, 100, 0, 100]
_stages:
  - &learn {pairs: {m: *good}, for: 3d}
  - &drop {pairs: {m: *bad}, for: 20m, sent: [page drop m]}

what outlasts a silence is sent:
  - *learn
  - {do: [silence, "m*", 1h], pairs: {m: *bad}, for: 59m, open: [drop m]}
  - {restart: true, pairs: {m: *bad}, sent: [page drop m]}

what comes and goes in a silence is never sent:
  - *learn
  - {do: [silence, m, 1d], pairs: {m: *bad}, for: 20m}
  - {pairs: {m: *good}, for: 2d, recorded: [drop m], open: []}

a silence holds back no resolve:
  - *learn
  - *drop
  - {do: [silence, m, 1d], pairs: {m: *good}, for: 2h, sent: [resolved drop m]}

a silence of one rule lets another through:
  - *learn
  - {do: [silence, m, 1d, drop], pairs: {m: *bad}, for: 20m}
  - {pairs: {m: *collapsed}, sent: [page undefined m]}

accepting the new level:
  - *learn
  - *drop
  - {do: [relearn, m], pairs: {m: *bad}, sent: [resolved drop m], latest: {drop m: {reason: new_baseline}}}
  - {pairs: {m: *bad}, for: 3d, recorded: [drop m]}
  - {pairs: {m: *awful}, for: 20m, sent: [page drop m]}

pinning to a better past:
  - *learn
  - *drop
  - {do: [relearn, m], pairs: {m: *bad}, for: 1d, sent: [resolved drop m]}
  - {do: [pin, m, 0, 1440], pairs: {m: *bad}, for: 1h, sent: [page drop m]}

a retired model raises nothing until it is reinstated:
  - *learn
  - *drop
  - {do: [retire, m], sent: [resolved drop m], latest: {drop m: {reason: retired}}}
  - {restart: true, pairs: {m: *collapsed}, for: 1h}
  - {for: 10d, recorded: [drop m]}
  - {do: [reinstate, m], <<: *learn}
  - *drop

a model retires by itself, and comes back by itself:
  - {settings: {models: {m: {retire_after: 10d}}}, <<: *learn}
  - *drop
  - {for: 5d, sent: [page no_predictions m], latest: {drop m: {no_data: true}}}
  - {for: 6d, sent: [resolved drop m, resolved no_predictions m], latest: {drop m: {reason: retired}}}
  - {pairs: {m: *bad}, for: 3d, open: []}
  - {pairs: {m: *awful}, for: 20m, sent: [page drop m]}
