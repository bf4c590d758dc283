"""The one decoder: records or table cells in, checked columns of events out."""

from monitor.ingest.decode.decoder import Cells, Decoder, decode_shared

__all__ = ["Cells", "Decoder", "decode_shared"]
