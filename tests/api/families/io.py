"""Ordinary calls of `io`."""

import genestats as gs
from tests.api.studies import call

EXAMPLES = {
    "io.name_key": lambda s: call("Total UMI"),
    "io.name_words": lambda s: call("totalUMI"),
    "io.roles_of": lambda s: call(gs.genetics.read_sumstats),
    "io.read_arrays": lambda s: call(s.ld.write(s.folder / "ld.npz") or s.folder / "ld.npz"),
    "io.read_table": lambda s: call(s.people.reset_index(names="id")),
    "io.read_table/file": lambda s: call(s.file("people.tsv", s.people.rename_axis("id"))),
    "io.write_table": lambda s: call(s.people, s.folder / "written.tsv"),
}
