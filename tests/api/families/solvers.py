"""Ordinary calls of `solvers`."""

from tests.api.studies import call

EXAMPLES = {
    "solvers.check_folder": lambda s: call(s.case_folder),
    "solvers.cases": lambda s: call(),
    "solvers.get_case": lambda s: call("crispri-locus"),
    "solvers.grade": lambda s: call(s.solution, s.case_folder / "eval_config.json"),
    "solvers.simulate": lambda s: call("wf-selection", s.folder / "simulated"),
    "solvers.solve": lambda s: call("crispri-locus", s.case_folder),
}
