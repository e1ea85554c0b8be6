"""Seeded runs of site that are interrupted at a random moment, and then run again."""
