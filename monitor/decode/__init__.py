"""The one decoder: records or table cells in, checked columns of events out.

The `extractor` gives `RawRows`, a column of plain values for each path. The `interpreter` turns those into
events, with the help of `ids`, `times`, `classes` and `segments`. `RecordResults` accounts for every record.
Decoding is pure, apart from fetching schemas from a registry.
"""

from monitor.decode.decoder import Decoder, TableCells, decode_shared

__all__ = ["Decoder", "TableCells", "decode_shared"]
