"""Evidence scoring for variants and genes: ACMG/AMP classes, evidence strength, gene validity.

The outputs are for research. They are not clinical advice.
"""

from genestats.acmg.bayes import calibrate_odds, posterior_probability
from genestats.acmg.classification import Classification, classify
from genestats.acmg.data import Code, parse_codes
from genestats.acmg.metrics import (
    ExtractionScore,
    VerificationScore,
    score_codes,
    score_extraction,
    score_verification,
)
from genestats.acmg.read import read_evidence_repository
from genestats.acmg.strength import OddsPath, code_strengths, evidence_code, odds_path
from genestats.acmg.tables import ClassifiedTable, classify_table
from genestats.acmg.validity import GeneValidity, gene_validity

__all__ = [
    "Classification",
    "ClassifiedTable",
    "Code",
    "ExtractionScore",
    "GeneValidity",
    "OddsPath",
    "VerificationScore",
    "calibrate_odds",
    "classify",
    "classify_table",
    "code_strengths",
    "evidence_code",
    "gene_validity",
    "odds_path",
    "parse_codes",
    "posterior_probability",
    "read_evidence_repository",
    "score_codes",
    "score_extraction",
    "score_verification",
]
