_counts:
  - &good [85, 15, 15, 85]
  - &worse [77, 23, 23, 77]
  - &bad [55, 45, 45, 55]
  - &collapsed [0, 100, 0, 100]
  - &large [1700, 300, 300, 1700]
_stages:
  - &learn {pairs: {m: *good}, for: 3d, recorded: []}

a drop pages once and resolves:
  - *learn
  - {pairs: {m: *bad}, for: 20m, pace: live, sent: [page drop m]}
  - {restart: true, pairs: {m: *bad}, for: 2h}
  - {pairs: {m: *good}, for: 2h, sent: [resolved drop m], recorded: [drop m]}

a collapse and its drop are one page:
  - *learn
  - pairs: {m: *collapsed}
    for: 20m
    pace: live
    sent: [page undefined m]
    open: [drop m, prediction_shift m, undefined m]
  - {pairs: {m: *good}, for: 3h, sent: [resolved undefined m], open: []}

a collapse pages through an acknowledged drop:
  - *learn
  - {pairs: {m: *worse}, for: 1h, sent: [page drop m]}
  - {do: [ack, 1], pairs: {m: *worse}, for: 1h, latest: {drop m: {acknowledged_by: ann}}}
  - {pairs: {m: *collapsed}, sent: [page undefined m], latest: {drop m: {acknowledged_by: null}}}
  - {pairs: {m: *collapsed}, for: 1h}
  - {pairs: {m: *good}, for: 6h, sent: [resolved drop m, resolved undefined m], open: []}

a drop that doubles pages again:
  - *learn
  - {pairs: {m: *worse}, for: 1h, sent: [page drop m]}
  - {do: [ack, 1], pairs: {m: *worse}, for: 1h}
  - pairs: {m: *bad}
    for: 30m
    sent: [page drop m]
    recorded: [drop m]
    latest: {drop m: {reason: drop_doubled, acknowledged_at: null}}

a rise within a few steps only updates the page:
  - *learn
  - {pairs: {m: *bad}, for: 3m, sent: [page drop m]}
  - {pairs: {m: *collapsed}, for: 2m, sent: [update undefined m]}
  - {pairs: {m: *good}, for: 3h, sent: [resolved drop m]}

a fresh drop pages through an old floor:
  - settings: {models: {m: {floor: 0.75}}}
    pairs: {m: *good}
    for: 3d
    sent: [page floor m]
  - {pairs: {m: *bad}, for: 20m, sent: [page drop m]}

segments go under their model's page:
  - {pairs: {m: *good}, segments: {c=NL: *good, os=ios: *good}, for: 3d}
  - pairs: {m: *bad}
    segments: {c=NL: *bad, os=ios: *bad}
    for: 30m
    sent: [page drop m]
    open: [drop m, drop m c=NL, drop m os=ios]

a segment alone is a ticket, and hides no page:
  - {pairs: {m: *large}, segments: {c=NL: *good}, for: 3d}
  - {pairs: {m: *large}, segments: {c=NL: *bad}, for: 3h, sent: [ticket drop m c=NL]}
  - {pairs: {m: *bad}, segments: {c=NL: *bad}, for: 1h, sent: [page drop m]}
  - {pairs: {m: *large}, segments: {c=NL: *bad}, for: 2h, sent: [resolved drop m]}
  - {pairs: {m: *large}, segments: {c=NL: *good}, for: 2h, sent: [resolved drop m c=NL]}

a segment that outlasts its model's page becomes a ticket:
  - {pairs: {m: *good}, segments: {c=NL: *good}, for: 3d}
  - {pairs: {m: *bad}, segments: {c=NL: *bad}, for: 30m, sent: [page drop m]}
  - {pairs: {m: *large}, segments: {c=NL: *bad}, for: 2h, sent: [resolved drop m]}
  - {pairs: {m: *large}, segments: {c=NL: *bad}, for: 6h, sent: [ticket drop m c=NL]}

a segment that was always one class is no incident:
  - {pairs: {m: *large}, segments: {age=child: [0, 0, 0, 200], age=baby: [0, 20, 0, 200]}, for: 3d, recorded: []}

a version that ends is no incident, and takes its ticket with it:
  - {pairs: {m: *large}, segments: {version=7: *good, version=6: *good}, for: 3d}
  - {pairs: {m: *large}, segments: {version=7: *bad}, for: 1h, sent: [ticket drop m version=7]}
  - {pairs: {m: *large}, segments: {version=8: *good}, for: 6d}
  - pairs: {m: *large}
    segments: {version=8: *good}
    for: 2d
    sent: [resolved drop m version=7]
    recorded: [drop m version=7]
    latest: {drop m version=7: {reason: ended}}

a change in the class mix alone is a ticket:
  - *learn
  - {pairs: {m: [17, 3, 57, 323]}, for: 1h, sent: [ticket class_mix m]}
  - pairs: {m: [8, 12, 120, 260]}
    for: 1h
    sent: [page drop m]
    latest: {class_mix m: {reason: replaced}}
  - {pairs: {m: *good}, for: 3h, sent: [resolved class_mix m, resolved drop m]}

outcomes of one class are a ticket:
  - {pairs: {m: [85, 15, 0, 0]}, for: 2h, sent: [ticket undefined m]}

a stated severity holds:
  - {settings: {models: {m: {drop: ticket}}}, <<: *learn}
  - {pairs: {m: *bad}, for: 20m, sent: [ticket drop m]}

a rule that is off records nothing:
  - {settings: {models: {m: {drop: {severity: off}}}}, <<: *learn}
  - {pairs: {m: *bad}, for: 20m, recorded: []}

a rule can leave segments alone:
  - settings: {models: {m: {drop: {segments: false}}}}
    pairs: {m: *large}
    segments: {c=NL: *good}
    for: 3d
  - {pairs: {m: *large}, segments: {c=NL: *bad}, for: 1h, recorded: []}

a rule that is switched on tells of a drop under way:
  - {settings: {models: {m: {drop: off}}}, <<: *learn}
  - {pairs: {m: *bad}, for: 20m, recorded: []}
  - {settings: {}, pairs: {m: *bad}, sent: [page drop m], latest: {drop m: {began_at: 4320}}}
  - {restart: true, pairs: {m: *bad}}
  - {settings: {models: {m: {drop: off}}}, pairs: {m: *bad}, sent: [resolved drop m]}
  - {settings: {}, pairs: {m: *bad}, sent: [page drop m]}
  - {pairs: {m: *good}, for: 2h, sent: [resolved drop m]}

a rule that is switched on tells nothing of what is over:
  - {settings: {models: {m: {drop: off}}}, <<: *learn}
  - {pairs: {m: *bad}, for: 20m}
  - {pairs: {m: *good}, for: 2h}
  - {settings: {}, pairs: {m: *good}, recorded: []}

a rule that is switched on tells of a feed that has stopped:
  - {settings: {models: {m: {no_predictions: off}}}, <<: *learn}
  - {for: 5d, recorded: []}
  - {settings: {}, sent: [page no_predictions m]}

a collapse pages straight after an acknowledgement:
  - *learn
  - {pairs: {m: *bad}, for: 3m, sent: [page drop m]}
  - {do: [ack, 1], pairs: {m: *collapsed}, for: 2m, sent: [page undefined m]}

a collapse pages hours after a drop, however long the step:
  - {settings: {step: 1h}, <<: *learn}
  - {pairs: {m: *bad}, for: 3h, sent: [page drop m]}
  - {pairs: {m: *bad}, for: 2h}
  - {pairs: {m: *collapsed}, sent: [page undefined m]}

ten healthy seconds are enough to page on a collapse:
  - {settings: {step: 1s}, pairs: {m: *good}, for: 10s}
  - {pairs: {m: *collapsed}, sent: [page undefined m]}
  - {pairs: {m: *good}, for: 1m, sent: [resolved undefined m]}
