"""Wire formats: layers that unwrap a record to the plain events within it."""
