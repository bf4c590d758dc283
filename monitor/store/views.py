"""The views for users' own SQL, as a new SQLite file gets them. A test compares the migrations'."""

from monitor.store.schema import HOURS_A_ROW

_HOURS = " UNION ALL ".join(f"SELECT {hour} AS place" for hour in range(HOURS_A_ROW))
_N = f"CASE place {' '.join(f'WHEN {hour} THEN n{hour}' for hour in range(HOURS_A_ROW))} END"

VIEWS = {
    "mcc_history": """
        SELECT datetime(at, 'unixepoch') AS time, model, window_name,
               n, tp, fp, fn, tn, mcc, mcc_low, mcc_high, undefined
        FROM snapshots JOIN series ON series.id = snapshots.series
    """,
    "mcc_counts": f"""
        SELECT datetime(period + 3600 * place, 'unixepoch') AS hour,
               CASE clock WHEN 0 THEN 'label' ELSE 'prediction' END AS clock,
               model, NULLIF(segment, '') AS segment, CASE WHEN segment <> '' THEN value END AS value,
               NULLIF(actuals.label, '') AS actual, predictions.label AS predicted, {_N} AS n,
               CASE WHEN clock = 0 OR settle IS NULL
                      OR period + 3600 * (place + 1) + settle <= (SELECT max(evaluated_to) FROM evaluation)
                    THEN COALESCE(NULLIF(actuals.label, ''), default_outcome) END AS settled_actual
        FROM counts
        JOIN series ON series.id = counts.series
        JOIN labels AS actuals ON actuals.id = counts.actual
        JOIN labels AS predictions ON predictions.id = counts.predicted
        CROSS JOIN ({_HOURS}) AS hours
        LEFT JOIN settling_models ON settling_models.name = series.model
        WHERE counts.clock IN (0, 1) AND {_N} <> 0
    """,
}
