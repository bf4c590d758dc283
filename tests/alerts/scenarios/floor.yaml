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
        summary: "m has predicted only class 0 for 200 labelled cases: MCC is undefined since 00:22 UTC"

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
      floor m: {fired_at: 11, summary: "m is below its floor of 0.5: MCC 0.20 over 1h since 00:01 UTC"}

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
          m is below its floor of 0.5: MCC 0.45 over 400 cases since 00:06 UTC;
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
      floor m: {summary: "m is below its floor of 0.5: only one class predicted over 1h since 00:02 UTC"}
  - {restart: true, pairs: {m: *mcc70}, for: 20m, sent: [resolved floor m]}

a plain collapse is told once:
  - {settings: *hour, pairs: {m: [0, 100, 0, 100]}, sent: [page undefined m], recorded: [undefined m]}
