"""Sliding windows, and the step that turns counts into snapshots and findings."""
