"""`calc`: the measure of one matrix."""

import json
from typing import Annotated

import typer

from monitor.cli import measures
from monitor.cli.options import AsJson, ConfigFile, DatabaseUrl
from monitor.cli.output import print_json, say, table
from monitor.core.errors import UsageError


def calc(
    tp: Annotated[int | None, typer.Option(metavar="N", help="True positives.")] = None,
    fp: Annotated[int | None, typer.Option(metavar="N", help="False positives.")] = None,
    fn: Annotated[int | None, typer.Option(metavar="N", help="False negatives.")] = None,
    tn: Annotated[int | None, typer.Option(metavar="N", help="True negatives.")] = None,
    matrix: Annotated[
        str | None, typer.Option(metavar="JSON", help="Rows are actual labels: [[3,1],[2,6]].")
    ] = None,
    labels: Annotated[str | None, typer.Option(metavar="A,B", help="The names of the rows.")] = None,
    positive: Annotated[str | None, typer.Option(metavar="LABEL", help="The positive class.")] = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
    db: DatabaseUrl = None,
) -> None:
    """Measure one confusion matrix."""
    from monitor.stats.measure import measure

    try:
        rows = None if matrix is None else json.loads(matrix)
    except (ValueError, RecursionError):
        raise UsageError("--matrix is not JSON; give its rows as in '[[3, 1], [2, 6]]'") from None
    names = labels.split(",") if labels else None
    result = measure(rows, tp=tp, fp=fp, fn=fn, tn=tn, labels=names, positive=positive)
    if as_json:
        return print_json(result)
    table(measures.HEADERS, [measures.cells(result)], left=0)
    say()
    measures.print_matrix(result)
    say()
    return table(["", ""], [[name, measures.figure(value)] for name, value in result["metrics"].items()])
