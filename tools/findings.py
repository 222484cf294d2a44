"""The codes of all findings, read from the calls of ``notice`` in the source."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import genestats as gs

ROOT = Path(gs.__file__).parent
# Codes, or whole messages, that the source takes from a table or builds from parts.
COMPOSED = {
    "acmg": {
        "conflicting_evidence": "There is evidence on both sides for some variants.",
        "no_evidence": "No code is met for some variants.",
        "retracted": "Some records are retracted.",
    },
    "admixture": {
        "no_switches": "A person or haplotype has no switch of ancestry, so t is 0.",
        "not_converged": "A fit did not converge.",
        "one_ancestry": "A person or haplotype has one ancestry, so no time can be estimated.",
    },
    "carrier": {
        "incomplete_haplotypes": "Some samples have only some markers of a founder haplotype.",
        "incomplete_samples": "Some samples have a target unmeasured, and get no call.",
        "pseudogene_mimics": "Some deletion signals score as the pseudogene's.",
        "several_classes": "Some samples have evidence of several classes, and get one call.",
        "unphased_haplotypes": "Some samples have all founder markers, but not in phase.",
    },
    "causal": {
        "poor_overlap": "Many rows have little chance of one arm.",
        "rarely_assessed": "Many rows have little chance of being assessed.",
    },
    "cli": {"t": "Says how the generations since admixture are counted."},
    "eqtl": {
        "confounded_group": "Donors form a technical group that is correlated with genotype.",
        "constant": "Some genes have the same expression in all donors, given the covariates.",
        "too_few_donors": "Some genes are measured in too few donors to be tested.",
        "low_count": "Some genes are expressed in too few donors to be tested.",
        "no_variants": "Some genes have no variant to test.",
        "technical_group": "Donors form a technical group.",
    },
    "expression": {
        "constant_genes": "Left out genes with one value in all samples.",
        "genes_filtered": "Left out genes that are constant or too seldom expressed.",
        "genes_missing": "Left out genes that are missing in too many samples.",
        "linear_scale": "The values look linear.",
        "log_scale": "The values look like logarithms.",
        "missing_genes": "Left out genes with missing values.",
        "predictor_genes": "Left out the genes that predict the condition.",
        "samples_lacking_variable": "Left out samples without the trait or a condition.",
        "samples_missing": "Left out samples with too many missing values.",
        "trait_coded": "Coded a trait's two labels as 1 and 0.",
    },
    "genetics": {
        "no_variant": "Left out rows with no id and no position.",
        "other_tests": "Left out rows of tests other than the additive one.",
        "symbols_ambiguous": "Left symbols as written that fit several genes.",
        "symbols_unknown": "Left symbols as written that fit no gene.",
        "variants_absent": "Dropped variants that are not in every table.",
        "variants_allele_mismatch": "Dropped variants whose alleles match on neither strand.",
        "variants_ambiguous": "Dropped A/T and C/G variants that frequency cannot orient.",
        "variants_indel_code": "Dropped variants with I/D codes that cannot be matched.",
        "variants_no_estimate": "Dropped variants without an estimate.",
        "variants_palindromic": "Dropped A/T and C/G variants.",
    },
    "hic": {
        "artefact": "Some pixels lie in a masked block.",
        "masked_bin": "Some pixels lie in a masked bin.",
        "near_diagonal": "Some pixels lie on an ignored diagonal.",
        "no_background": "Some pixels have too few contacts in their background.",
        "outside_map": "Some pixels lie outside the map.",
        "outside_regions": "Some pixels do not lie within one region.",
    },
    "qtl": {
        "trait_constant": "A trait is constant, or the covariates explain it exactly.",
        "trait_too_few": "A trait is measured in too few individuals.",
    },
    "ranking": {
        "degenerate_screen": "A screen has only equally relevant hits.",
        "strongest_inferred": "Inferred which end of the scores is strong, from the hits.",
        "no_hits": "A screen has no hit.",
        "nothing_assayed": "A list has no assayed gene.",
    },
    "screens": {
        "duplicate_rows": "Left out rows that repeat others.",
        "discordant_samples": "A sample correlates poorly with every replicate.",
        "genes_with_no_guides": "Some genes have no guide with reads.",
        "genes_with_one_guide": "Some genes rest on one guide.",
        "guides_in_several_genes": "Some guides are listed under several genes.",
        "guides_in_several_pools": "Some guides are listed under several pools.",
        "guides_missing": "Left out guides with no count on one side.",
        "guides_no_reads": "Left out guides without reads.",
        "mislabelled_samples": "A sample is much closer to another group than to its own.",
        "shallow_samples": "A sample has few reads per guide.",
    },
    "selection": {
        "absent_samples": "Left out dated samples that the VCF lacks.",
        "estimate_on_bound": "The likelihood is highest at an end of the range searched.",
        "flat_likelihood": "The data cannot reject any s in the range searched.",
        "not_converged": "The likelihood is too rough for its maximum to be sure.",
        "undated_samples": "Left out samples without a date.",
        "zero_likelihood": "The data have no likelihood at any s.",
    },
    "solvers": {"weak_peak": "The highest peak does not pass its threshold."},
    "stats": {
        "all_zero": "A response is zero everywhere.",
        "invalid": "A response has values that its family cannot produce.",
        "singular": "The observations do not identify the coefficients.",
    },
    "structural": {
        "ambiguous": "Some star-allele calls allow more than one score.",
        "failed": "A trait could not be fitted.",
        "low_confidence": "Some star-allele calls have low confidence.",
        "no_call": "Some star-allele calls are missing.",
        "too_few": "A trait has too few samples to be tested.",
        "unknown_allele": "Some calls have an allele without a known activity.",
    },
}


class Entry(NamedTuple):
    """One code as one subpackage gives it."""

    package: str
    code: str
    warns: str
    message: str


def entries() -> list[Entry]:
    """Return the first mention of each code in each subpackage."""
    found = {}
    for package, scope, call in notices():
        if isinstance(code := call.args[0], ast.Constant):
            doubtful = next((k.value for k in call.keywords if k.arg == "doubtful"), None)
            warns = "yes" if isinstance(doubtful, ast.Constant) else "if severe"
            text = _text(call.args[1], scope, call.lineno)
            text = re.sub(r"'?…'?( ?…)*", "…", text)
            entry = Entry(package, code.value, "no" if doubtful is None else warns, text)
            if text != "…":
                found.setdefault(entry[:2], entry)
    for package, codes in COMPOSED.items():
        source = " ".join(p.read_text(encoding="utf-8") for p in (ROOT / package).rglob("*.py"))
        for code, meaning in codes.items():
            if _can_compose(code, source):
                found.setdefault((package, code), Entry(package, code, "", meaning))
    return sorted(found.values())


def notices() -> Iterator[tuple[str, ast.AST, ast.Call]]:
    """Yield each call of ``notice``, after its subpackage and the definition that holds it."""
    for path in sorted(ROOT.rglob("*.py")):
        for scope in ast.parse(path.read_text(encoding="utf-8")).body:
            for node in ast.walk(scope):
                if isinstance(node, ast.Call) and ast.unparse(node.func).split(".")[-1] == "notice":
                    yield path.relative_to(ROOT).parts[0], scope, node


def _can_compose(code: str, source: str) -> bool:
    """Say whether the source has this code, whole or as an f-string with its variable part."""
    templates = re.findall(r'notice\(\s*f"(\w*)\{\w+\}(\w*)"', source)
    parts = [re.fullmatch(f"{start}(.+){end}", code) for start, end in templates]
    return any(f'"{text}"' in source for text in [code, *(part[1] for part in parts if part)])


def _text(node: ast.AST, scope: ast.AST, line: int) -> str:
    """Spell a message out, with an ellipsis for each part that comes from the data."""
    if isinstance(node, ast.Constant):
        return str(node.value)
    if isinstance(node, ast.JoinedStr):
        return "".join(_text(part, scope, line) for part in node.values)
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        return _text(node.left, scope, line) + _text(node.right, scope, line)
    if isinstance(node, ast.FormattedValue):
        value = node.value
        if isinstance(value, ast.Call) and ast.unparse(value.func) == "counted":
            nouns = [_text(noun, scope, line) for noun in value.args[1:]]
            return f"… {nouns[1] if nouns[1:] else nouns[0] + 's'}"
        return _text(value, scope, line) if ast.unparse(value) == "message" else "…"
    if isinstance(node, ast.Name):
        earlier = [
            item
            for item in ast.walk(scope)
            if isinstance(item, ast.Assign)
            and ast.unparse(item.targets[0]) == node.id
            and item.lineno < line
        ]
        if latest := max(earlier, key=lambda item: item.lineno, default=None):
            return _text(latest.value, scope, latest.lineno)
    return "…"
