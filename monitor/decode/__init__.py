"""The one decoder: records or table cells in, checked columns of events out.

The `extractor` gives a column of plain values for each path. Those are the `unchecked` rows, which the
`interpreter` makes events of, with a module for each field. `fates` accounts for every record.
"""

from monitor.decode.decoder import Decoder, TableCells, decode_shared

__all__ = ["Decoder", "TableCells", "decode_shared"]
