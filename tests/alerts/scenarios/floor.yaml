_counts:
  - &mcc20 [60, 40, 40, 60]
  - &mcc48 [74, 26, 26, 74]
  - &mcc50 [75, 25, 25, 75]
  - &mcc52 [76, 24, 24, 76]
  - &mcc55 [155, 45, 45, 155]
  - &mcc70 [85, 15, 15, 85]
_settings:
  - &alone {drop: off, class_mix: off, prediction_shift: off}
  - &floor {models: {"*": {<<: *alone, floor: {mcc: 0.5, window: 1m}}}}
  - &hour {models: {"*": {<<: *alone, floor: {mcc: 0.5, window: 1h}}}}
  - &held {models: {"*": {<<: *alone, floor: {mcc: 0.5, window: 1m, for: 10m}}}}

flapping gives one page and one resolve:
  - {settings: *floor, pairs: {m: *mcc70}}
  - {pairs: {m: *mcc48}, sent: [page floor m]}
  - {pairs: {m: *mcc52}}
  - {pairs: {m: *mcc48}}
  - {pairs: {m: *mcc52}}
  - {pairs: {m: *mcc48}}
  - {pairs: {m: *mcc70}, sent: [resolved floor m], recorded: [floor m]}

the limits themselves are on the good side:
  - {settings: *floor, pairs: {m: *mcc50}, open: []}
  - {pairs: {m: *mcc48}, sent: [page floor m]}
  - {pairs: {m: *mcc55}, sent: [resolved floor m]}

too few pairs say nothing:
  - {settings: *floor, pairs: {m: [30, 20, 20, 29]}, recorded: []}
  - {pairs: {m: [30, 20, 20, 30]}, sent: [page floor m]}
  - {pairs: {m: [40, 0, 0, 40]}, open: [floor m]}

a model that falls silent stays firing:
  - {settings: *floor, pairs: {m: *mcc20, m2: *mcc70}, sent: [page floor m]}
  - {pairs: {m2: *mcc70}, for: 10m, latest: {floor m: {state: firing, no_data: true}}}
  - {pairs: {m: *mcc20, m2: *mcc70}, latest: {floor m: {state: firing, no_data: false}}}
  - {pairs: {m: *mcc70, m2: *mcc70}, sent: [resolved floor m], recorded: [floor m]}

a collapse leaves the floor open:
  - {settings: *floor, pairs: {m: *mcc20, m2: *mcc70}, for: 2m, sent: [page floor m]}
  - {pairs: {m: *mcc20, m2: *mcc70}, for: 20m}
  - pairs: {m: [0, 100, 0, 100], m2: *mcc70}
    sent: [page undefined m]
    open: [floor m, undefined m]
    latest:
      undefined m:
        summary: "m has predicted only class 0 for 200 labelled cases: MCC is undefined since 2026-01-05 00:22 UTC"

nothing resolves when all input stops:
  - {settings: *hour, pairs: {m: *mcc20, m2: *mcc70}, sent: [page floor m]}
  - {for: 3h, open: [floor m], latest: {floor m: {no_data: true}}}

a restart does not page again:
  - {settings: *held, pairs: {m: *mcc20}, for: 12m, sent: [page floor m]}
  - {restart: true, pairs: {m: *mcc20}, for: 3m, pace: live, recorded: [floor m]}
  - {restart: true, pairs: {m: *mcc20}, latest: {floor m: {began_at: 1, fired_at: 11, state: firing}}}

a restart does not reset the wait:
  - {settings: *held, pairs: {m: *mcc20}, for: 7m, pace: live}
  - {restart: true, pairs: {m: *mcc20}, for: 3m, pace: live, recorded: []}
  - {pairs: {m: *mcc20}, sent: [page floor m], latest: {floor m: {began_at: 1, fired_at: 11}}}

a recovery resets the wait:
  - {settings: *held, pairs: {m: *mcc20}, for: 10m}
  - {pairs: {m: *mcc52}}
  - {pairs: {m: *mcc20}, for: 10m, recorded: []}

the wait runs out though the window does not change:
  - settings: {models: {m: {floor: {mcc: 0.5, for: 10m}}}}
    pairs: {m: *mcc20}
  - for: 30m
    sent: [page floor m]
    latest:
      floor m: {fired_at: 11, summary: "m is below its floor of 0.5: MCC 0.20 over 1h since 2026-01-05 00:01 UTC"}

a dip inside a backlog is recorded and not sent:
  - {settings: *hour, pairs: {m: *mcc70}, for: 1h, pace: down}
  - {pairs: {m: *mcc20}, for: 1h, pace: down}
  - {pairs: {m: *mcc70}, for: 4h, recorded: [floor m], latest: {floor m: {fired_at: 85, resolved_at: 162}}}

a backlog that ends badly pages once:
  - {settings: *hour, pairs: {m: *mcc70}, for: 5h, pace: down}
  - {pairs: {m: *mcc20}, for: 1h, sent: [page floor m]}

a recovery that an outage hid is still sent:
  - {settings: *hour, pairs: {m: *mcc20}, sent: [page floor m]}
  - {pairs: {m: *mcc70}, for: 3h, pace: down}
  - {restart: true, pairs: {m: *mcc70}, sent: [resolved floor m]}

a window of pairs:
  - settings: {models: {m: {<<: *alone, floor: {mcc: 0.5, window: 400}}}}
    pairs: {m: *mcc70}
    for: 5m
  - pairs: {m: *mcc20}
    sent: [page floor m]
    latest:
      floor m:
        summary: >-
          m is below its floor of 0.5: MCC 0.45 over 400 cases since 2026-01-05 00:06 UTC;
          it wrongly flags 28 of 100 negatives, usually 15

removing the floor ends its alert:
  - {settings: *floor, pairs: {m: *mcc20}, sent: [page floor m]}
  - {settings: {}, pairs: {m: *mcc20}, sent: [resolved floor m], latest: {floor m: {reason: rule_off}}}
  - {settings: *floor, pairs: {m: *mcc20}, sent: [page floor m]}

a window that drains to a lucky remnant resolves nothing:
  - {settings: *hour, pairs: {m: *mcc48}, for: 30m, sent: [page floor m]}
  - {pairs: {m: [40, 10, 10, 40]}}
  - {for: 2h, open: [floor m], latest: {floor m: {no_data: true}}}

a window that drains to a clear recovery resolves:
  - {settings: *hour, pairs: {m: *mcc20}, for: 30m, sent: [page floor m]}
  - {pairs: {m: *mcc70}}
  - {for: 2h, sent: [resolved floor m]}

a first batch pages at its own step:
  - {settings: {step: 1s, models: {m: {floor: 0.5}}}}
  - {pairs: {m: *mcc20}, sent: [page floor m]}

one class is below the floor, once it has missed enough:
  - {settings: *hour, pairs: {m: [0, 9, 0, 191]}, recorded: []}
  - pairs: {m: [0, 6, 0, 94]}
    sent: [page floor m]
    latest:
      floor m: {summary: "m is below its floor of 0.5: only one class predicted over 1h since 2026-01-05 00:02 UTC"}
  - {restart: true, pairs: {m: *mcc70}, for: 20m, sent: [resolved floor m]}

a plain collapse is told once:
  - {settings: *hour, pairs: {m: [0, 100, 0, 100]}, sent: [page undefined m], recorded: [undefined m]}

a floor on recall pages, follows the episode and clears a little above it:
  - settings: {models: {"*": {<<: *alone, floor: {recall: 0.8, window: 1m}}}}
    pairs: {m: [80, 20, 50, 50]}
    open: []
  - {pairs: {m: [70, 30, 0, 100]}, sent: [page floor m]}
  - pairs: {m: [60, 40, 0, 100]}
    latest: {floor m: {summary: "m is below its floor of 0.8: recall 0.60 over 1m since 2026-01-05 00:02 UTC"}}
  - {pairs: {m: [81, 19, 0, 100]}, open: [floor m]}
  - {pairs: {m: [82, 18, 0, 100]}, sent: [resolved floor m]}

a recall of a few positives says nothing:
  - settings: {models: {"*": {<<: *alone, floor: {recall: 0.8, window: 1m}}}}
    pairs: {m: [1, 18, 5, 500]}
    recorded: []
  - {pairs: {m: [2, 18, 5, 500]}, sent: [page floor m]}
  - {pairs: {m: [3, 0, 5, 500]}, latest: {floor m: {state: firing, no_data: true}}}

where lower is better the limit is a ceiling:
  - settings: {models: {"*": {<<: *alone, floor: {fpr: 0.05, window: 1m}}}}
    pairs: {m: [50, 50, 1, 99]}
    open: []
  - pairs: {m: [50, 50, 8, 92]}
    sent: [page floor m]
    latest: {floor m: {summary: "m is above its ceiling of 0.05: false positive rate 0.08 over 1m since 2026-01-05 00:02 UTC"}}
  - {pairs: {m: [50, 50, 5, 95]}, open: [floor m]}
  - {pairs: {m: [50, 50, 4, 96]}, sent: [resolved floor m]}

several limits make one alert, which lasts while any is crossed:
  - settings: {models: {"*": {<<: *alone, floor: {recall: 0.8, precision: 0.8, window: 1m}}}}
    pairs: {m: [70, 30, 0, 100]}
    for: 20m
    sent: [page floor m]
  - {pairs: {m: [70, 30, 0, 100]}, for: 20m}
  - pairs: {m: [70, 30, 70, 30]}
    sent: [page floor m]
    latest:
      floor m:
        reason: spread
        summary: "m is below its floor of 0.8: precision 0.50 over 1m since 2026-01-05 00:41 UTC; it is also past its limit on recall"
  - {restart: true, pairs: {m: [70, 30, 0, 100]}, sent: [update floor m], recorded: [floor m]}
  - {pairs: {m: [90, 10, 0, 100]}, sent: [resolved floor m]}

a limit that is taken away ends its alert:
  - settings: {models: {"*": {<<: *alone, floor: {recall: 0.8, mcc: 0.1, window: 1m}}}}
    pairs: {m: [70, 30, 0, 100]}
    sent: [page floor m]
  - settings: {models: {"*": {<<: *alone, floor: {mcc: 0.1, window: 1m}}}}
    pairs: {m: [70, 30, 0, 100]}
    sent: [resolved floor m]
    latest: {floor m: {reason: rule_off}}

a named class has its own floor:
  - settings: {models: {"*": {<<: *alone, floor: {classes: {2: {recall: 0.8}}, window: 1m}}}}
    pairs: {m: [[10, 40, 0], [0, 50, 0], [0, 5, 45]]}
    open: []
  - {pairs: {m: [[50, 0, 0], [0, 50, 0], [0, 25, 25]]}, sent: [page floor m]}
  - pairs: {m: [[50, 0, 0], [0, 50, 0], [0, 40, 10]]}
    latest: {floor m: {summary: "m is below its floor of 0.8: recall 0.20 for class 2 over 1m since 2026-01-05 00:02 UTC"}}
  - {pairs: {m: [[10, 40, 0], [0, 50, 0], [0, 5, 45]]}, sent: [resolved floor m]}

a floor that can never be judged says so:
  - settings: {models: {"*": {<<: *alone, floor: {classes: {2: {recall: 0.8}}, window: 1m}}}}
    pairs: {m: *mcc70}
    sent: [ticket floor m]
    latest:
      floor m: {summary: "m has a floor on recall of class 2 that cannot be judged, since it has had no such class"}
  - {pairs: {m: [[50, 0, 0], [0, 50, 0], [0, 0, 1]]}, sent: [resolved floor m]}
