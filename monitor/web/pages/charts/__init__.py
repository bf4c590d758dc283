"""The geometry of the charts. The templates draw it as SVG, which needs no script and survives mail."""
