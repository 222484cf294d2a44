"""The one reader of VCF and BCF: calls, dosages, depths and any other field."""
