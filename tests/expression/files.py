"""Small GEO files for the tests."""

MATRIX = """!Series_title\t"A study"
!Series_geo_accession\t"GSE1"
!Series_supplementary_file\t"ftp://example.org/GSE1_counts.csv.gz"

!Sample_title\t"one"\t"two"\t"three"
!Sample_geo_accession\t"GSM1"\t"GSM2"\t"GSM3"
!Sample_characteristics_ch1\t"Age: 61 years"\t"sex: F"\t"age: 47y"
!Sample_characteristics_ch1\t"sex: male"\t"status: Case"\t"sex: unknown"
!Sample_characteristics_ch1\t"status: Case"\t""\t"status: control"
!Sample_platform_id\t"GPL1"\t"GPL1"\t"GPL1"
!Sample_data_row_count\t"3"\t"3"\t"3"
!series_matrix_table_begin
"ID_REF"\t"GSM1"\t"GSM2"\t"GSM3"
"007"\t1.5\t2.25\t3
"7"\t4\tnull\t6.5
"NA"\t7\t8\t
!series_matrix_table_end
"""

PLATFORM = """^PLATFORM = GPL1
!Platform_title = An array
#ID = probe
!platform_table_begin
ID\tGene Symbol\tGO\tGO
007\tTP53\ta\tb
7\t2-Sep
NA\tTP53 /// WRAP53\t\t\t\t
!platform_table_end
"""


def sample(name, platform, age, values):
    rows = "".join(f"{probe}\t{value}\tP\n" for probe, value in values.items())
    return f"""^SAMPLE = {name}
!Sample_characteristics_ch1 = age: {age}
!Sample_platform_id = {platform}
!sample_table_begin
ID_REF\tVALUE\tABS_CALL
{rows}!sample_table_end
"""


FAMILY = (
    "^SERIES = GSE1\n!Series_sample_id = GSM1\n!Series_sample_id = GSM2\n"
    + PLATFORM
    + sample("GSM1", "GPL1", 61, {"007": 1.5, "7": 4})
    + sample("GSM2", "GPL1", 47, {"7": 5, "007": ""})
)

DATASET = """^DATASET = GDS1
!dataset_platform = GPL1
^SUBSET = GDS1_1
!subset_description = control
!subset_sample_id = GSM2
!subset_type = disease state
^SUBSET = GDS1_2
!subset_description = asthma
!subset_sample_id = GSM1,GSM3
!subset_type = disease state
^DATASET = GDS1
!dataset_table_begin
ID_REF\tIDENTIFIER\tGSM1\tGSM2\tGSM3
a_at\tTP53\t1\t2\tnull
!dataset_table_end
"""


def write(folder, text, name="file.txt", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


def series_matrix(cohort):
    """Write a cohort as GEO would, on a linear scale, with a probe named after each gene."""
    samples = "\t".join(cohort.expression.index)
    lines = [f"!Sample_geo_accession\t{samples}"]
    for key, column in cohort.characteristics.items():
        lines.append("\t".join(["!Sample_characteristics_ch1", *(f'"{key}: {v}"' for v in column)]))
    table = (2**cohort.expression).T.rename(index="{}_at".format)
    body = table.to_csv(sep="\t", header=False, float_format="%.2f")
    lines += ["!series_matrix_table_begin", f"ID_REF\t{samples}", body + "!series_matrix_table_end"]
    return "\n".join(lines)
