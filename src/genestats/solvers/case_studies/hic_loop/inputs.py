"""The files of the hic-loop case."""

from genestats import hic
from genestats.io import roles_of
from genestats.solvers.study import Study

BIN_ROLES = ("chrom", "start", "end", "bin_id", "gc", "mappability", "sites", "weight")


def read_inputs(study: Study, resolution_kb: int) -> hic.Contacts:
    """Return the replicates' contacts at one resolution, on their annotated bins."""
    roles = roles_of(hic.read_contacts)
    of_bins = [roles.pop(name) for name in BIN_ROLES]
    bins, chosen = study.read(
        f"bins_{resolution_kb}kb", lambda table, columns: (table, columns), of_bins
    )
    return study.read(
        f"contacts_{resolution_kb}kb",
        lambda table, columns: hic.read_contacts(table, bins=bins, columns=chosen | columns),
        roles.values(),
    )
