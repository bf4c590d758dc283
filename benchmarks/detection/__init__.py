"""How soon the detector pages, and how often for nothing, beside its peers. See docs/detection.md."""
