"""The files of the hic-loop case."""

from genestats import hic
from genestats.hic._columns import BIN_ROLES, CONTACT_ROLES
from genestats.solvers.study import Study


def read_inputs(study: Study, resolution_kb: int) -> hic.Contacts:
    """Return the replicates' contacts at one resolution, on their annotated bins."""
    bins, chosen = study.read(
        f"bins_{resolution_kb}kb", lambda table, columns: (table, columns), BIN_ROLES
    )
    return study.read(
        f"contacts_{resolution_kb}kb",
        lambda table, columns: hic.read_contacts(table, bins=bins, columns=chosen | columns),
        CONTACT_ROLES,
    )
