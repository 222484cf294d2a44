"""The layouts of summary-statistic files, each recognised by a whole set of column names."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from genestats.genetics.chromosomes import CHROM, PLINK_CODES, REGENIE_CODES, SSF_CODES
from genestats.io import Role
from genestats.io.roles import name_key, optional_role


@dataclass(frozen=True)
class Dialect:
    """A layout: the names that identify it, and for each role its columns, best first."""

    name: str
    marks: str
    columns: Mapping[str, str] = field(default_factory=dict)
    binary_marks: str = ""
    build: str | None = None
    chromosome_codes: Mapping[str, str] = field(default_factory=dict)

    def roles(self, header: Iterable[str]) -> dict[str, list[str]]:
        """Return the columns of `header` that may fill each role."""
        present = {name_key(column): column for column in header}
        found = {
            role: [present[key] for key in map(name_key, names.split()) if key in present]
            for role, names in self.columns.items()
        }
        return {role: columns for role, columns in found.items() if columns}

    def is_binary(self, header: Iterable[str]) -> bool:
        """Say whether the header shows a case-control analysis."""
        return not _keys(self.binary_marks.split()).isdisjoint(_keys(header))


def _keys(names: Iterable[str]) -> set[str]:
    return {name_key(name) for name in names}


def _columns(text: str) -> dict[str, str]:
    """Name the cells of a row of `_ORDER`."""
    cells = [cell.strip() for cell in text.split("|")]
    return {role: cell for role, cell in zip(_ORDER, cells, strict=True) if cell}


_ORDER = (
    *("variant_id", "chrom", "position_bp", "effect_allele", "other_allele"),
    *("effect_allele_frequency", "beta", "se", "pvalue", "neg_log10_pvalue", "n"),
)
_TWO_SAMPLE = (
    "SNP|chr.@|pos.@|effect_allele.@|other_allele.@|eaf.@|beta.@|se.@|pval.@||samplesize.@"
)

OWN = Dialect("genestats", "genestats_sumstats", {role: role for role in (*_ORDER, "trait")})
GENERIC = Dialect("generic", "")
DIALECTS = (
    OWN,
    Dialect(
        "gwas_catalog_legacy",
        "hm_effect_allele hm_other_allele hm_code",
        _columns(
            "hm_rsid hm_variant_id|hm_chrom|hm_pos|hm_effect_allele|hm_other_allele|"
            "hm_effect_allele_frequency|hm_beta|standard_error|p_value||n"
        )
        | {"odds_ratio": "hm_odds_ratio"},
        build="GRCh38",
        chromosome_codes=SSF_CODES,
    ),
    Dialect(
        "gwas_ssf",
        "chromosome base_pair_location effect_allele other_allele standard_error",
        _columns(
            "rsid rs_id variant_id|chromosome|base_pair_location|effect_allele|other_allele|"
            "effect_allele_frequency|beta|standard_error|p_value|neg_log_10_p_value|n"
        )
        | {"odds_ratio": "odds_ratio", "hazard_ratio": "hazard_ratio"},
        chromosome_codes=SSF_CODES,
    ),
    Dialect(
        "finngen",
        "chrom pos ref alt beta sebeta",
        _columns("rsids|chrom|pos|alt|ref|af_alt|beta|sebeta|pval|mlogp|"),
        binary_marks="af_alt_cases",
        chromosome_codes=PLINK_CODES,
    ),
    Dialect(
        "plink2",
        "CHROM POS ID REF ALT A1 TEST",
        _columns("ID|CHROM|POS|A1|OMITTED|A1_FREQ|BETA|SE LOG(OR)_SE|P|NEG_LOG10_P LOG10_P|OBS_CT")
        | {"odds_ratio": "OR", "test": "TEST", "ref": "REF", "alt": "ALT"},
        binary_marks="FIRTH? OR",
    ),
    Dialect(
        "regenie",
        "CHROM GENPOS ID ALLELE0 ALLELE1 BETA SE LOG10P",
        _columns("ID|CHROM|GENPOS|ALLELE1|ALLELE0|A1FREQ|BETA|SE||LOG10P|N") | {"test": "TEST"},
        binary_marks="N_CASES A1FREQ_CASES",
        chromosome_codes=REGENIE_CODES,
    ),
    Dialect(
        "regenie_htp",
        "Name Chr Pos Ref Alt Model Effect LCI_Effect UCI_Effect Num_Cases Num_Controls",
        _columns("Name|Chr|Pos|Alt|Ref|AAF|Effect||Pval||")
        | {"trait": "Trait", "n_cases": "Num_Cases", "n_controls": "Num_Controls"},
        chromosome_codes=REGENIE_CODES,
    ),
    Dialect(
        "plink1",
        "CHR SNP BP A1 TEST NMISS STAT P",
        _columns("SNP|CHR|BP|A1|A2||BETA|SE|P||NMISS")
        | {"odds_ratio": "OR", "test": "TEST", "z": "STAT"},
        chromosome_codes=PLINK_CODES,
    ),
    Dialect(
        "plink1_assoc",
        "CHR SNP BP A1 F_A F_U A2 P OR",
        _columns("SNP|CHR|BP|A1|A2|||SE|P||") | {"odds_ratio": "OR"},
        chromosome_codes=PLINK_CODES,
    ),
    Dialect(
        "gemma",
        "chr rs ps allele1 allele0 af beta se",
        _columns("rs|chr|ps|allele1|allele0|af|beta|se|p_wald p_lrt p_score||n_obs"),
    ),
    Dialect(
        "fastgwa",
        "CHR SNP POS A1 A2 N AF1 BETA SE P",
        _columns("SNP|CHR|POS|A1|A2|AF1|BETA|SE|P||N"),
        binary_marks="P_noSPA",
        chromosome_codes=PLINK_CODES,
    ),
    Dialect(
        "mtag",
        "SNP A1 A2 mtag_beta mtag_se",
        _columns("SNP|CHR|BP|A1|A2|FRQ meta_freq|mtag_beta|mtag_se|mtag_pval||N"),
    ),
    Dialect(
        "bolt_lmm",
        "SNP CHR BP ALLELE1 ALLELE0 BETA SE P_BOLT_LMM_INF",
        _columns("SNP|CHR|BP|ALLELE1|ALLELE0|A1FREQ|BETA|SE|P_BOLT_LMM_INF||"),
        chromosome_codes=PLINK_CODES,
    ),
    Dialect(
        "saige",
        "CHR POS Allele1 Allele2 AF_Allele2 BETA SE p.value",
        _columns("rsid MarkerID SNPID|CHR|POS|Allele2|Allele1|AF_Allele2|BETA|SE|p.value||N")
        | {"n_cases": "N_case", "n_controls": "N_ctrl"},
        binary_marks="AF_case AF.Cases Is.SPA Is.SPA.converge",
    ),
    Dialect(
        "metal",
        "MarkerName Allele1 Allele2 Effect StdErr Direction",
        _columns(
            "MarkerName|Chromosome|Position|Allele1|Allele2|Freq1|Effect|StdErr|P-value||"
            "N TotalSampleSize"
        ),
    ),
    Dialect(
        "metal_samplesize",
        "MarkerName Allele1 Allele2 Weight Zscore",
        _columns("MarkerName|Chromosome|Position|Allele1|Allele2|Freq1|||P-value||N Weight")
        | {"z": "Zscore"},
    ),
    Dialect(
        "decode",
        "Chrom Pos Name rsids effectAllele otherAllele Beta SE",
        _columns("rsids Name|Chrom|Pos|effectAllele|otherAllele||Beta|SE|Pval|minus_log10_pval|N"),
        build="GRCh38",
    ),
    Dialect("cojo", "SNP A1 A2 freq b se p N", _columns("SNP|Chr|bp|A1|A2|freq|b|se|p||N")),
    Dialect(
        "merlin",
        "SNP AL1 AL2 FREQ1 EFFECT SE LOD",
        _columns("SNP|CHR|POS|AL1|AL2|FREQ1|EFFECT|SE|PVALUE||N"),
    ),
    *(
        Dialect(
            f"twosamplemr_{side}",
            f"SNP beta.{side} se.{side}",
            _columns(_TWO_SAMPLE.replace("@", side)) | {"trait": side},
        )
        for side in ("exposure", "outcome")
    ),
)


def matching_dialects(header: Iterable[str]) -> list[Dialect]:
    """Return the dialects whose identifying columns are all there, most specific first."""
    present = _keys(header)
    return [dialect for dialect in DIALECTS if _keys(dialect.marks.split()) <= present]


_optional = partial(optional_role, missing=True)


# The generic dialect. Names such as A1, Allele1, ALT and MAF are left out on purpose: programs
# disagree on which allele they describe.
VARIANT_ID = Role(
    "variant_id",
    "text",
    ["snp", "snp_id", "rsid", "rs_id", "rsids", "variant", "marker", "markername", "id"],
    content=lambda values: values.str.match(r"rs\d+$").mean() > 0.5,
    required=False,
    missing=True,
)
OPTIONAL_CHROM = replace(CHROM, required=False, missing=True)
POSITION = _optional("position_bp", "number", "pos pos_bp position bp base_pair_location bp_pos")
FREQUENCY = _optional(
    "effect_allele_frequency", "fraction", "eaf effect_allele_freq freq_effect ea_freq effect_af"
)
SUMSTATS_ROLES = (
    VARIANT_ID,
    OPTIONAL_CHROM,
    POSITION,
    _optional("effect_allele", "text", "ea tested_allele coded_allele assessed_allele"),
    _optional(
        "other_allele",
        "text",
        "oa nea non_effect_allele noneffect_allele non_coded_allele noncoded_allele",
    ),
    FREQUENCY,
    _optional(
        "beta",
        "number",
        "b effect effect_size estimate slope log_or log_odds beta_hat ln_or log_odds_ratio log_hr "
        "ln_hr log_hazard_ratio",
    ),
    _optional(
        "se", "number", "standard_error stderr std_err std_error sebeta se_beta beta_se slope_se"
    ),
    _optional("pvalue", "pvalue", "p pval p_val p_value pval_nominal"),
    _optional(
        "neg_log10_pvalue",
        "any",
        "neg_log10_p neg_log_10_p_value mlogp mlog10p log10p minus_log10_pval minus_log10_p "
        "log10_pval log10_pvalue",
    ),
    _optional("n", "number", "sample_size n_total n_samples"),
    _optional("odds_ratio", "number", "or"),
    _optional("hazard_ratio", "number", "hr"),
    _optional("z", "number", "zscore z_score z_stat"),
)
EXTRA_ROLES = (
    *(_optional(name, "text") for name in ("trait", "test", "ref", "alt")),
    *(_optional(name, "number") for name in ("n_cases", "n_controls")),
)
