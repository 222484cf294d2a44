"""Follow-up of a hit: growth against measured knockdown, by CRISPRi and by CasRx."""
