"""Readers of count tables, sync files and VCFs."""
