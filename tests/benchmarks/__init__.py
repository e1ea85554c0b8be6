"""Ratios against baselines that are measured side by side, on the lab."""
