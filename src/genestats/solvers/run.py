"""Running a solver or a simulator."""

import json
import platform
from collections.abc import Collection, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import genestats
from genestats.core.arguments import public
from genestats.core.atomic import PathLike, atomic_path, write_text
from genestats.core.checks import check_choice, check_integer, listing
from genestats.core.errors import EstimationError, GenestatsError, InputError
from genestats.core.findings import Findings, quietly
from genestats.core.plain import to_plain
from genestats.core.results import Estimate
from genestats.io import write_table
from genestats.solvers.case import Case, Conclusion
from genestats.solvers.checking import GENERAL_REPAIRS, checked
from genestats.solvers.folder import Folder
from genestats.solvers.registry import RELEASED_IDS, get_case
from genestats.solvers.solution import Counterfactual, Solution
from genestats.solvers.study import Study

_PACKAGES = ("numpy", "scipy", "pandas", "numba", "statsmodels", "scikit-learn", "formulaic")
_SIMULATED = "genestats_simulation"


@public
def solve(
    case: str | Case,
    folder: PathLike,
    *,
    columns: Mapping[str, str] | None = None,
    audit: bool = False,
    skip: Collection[str] = (),
    alternative: bool = False,
    seed: int = 0,
    **parameters: Any,
) -> Solution:
    """Solve a case from the files in a folder.

    Parameters
    ----------
    case
        A short name, a released id, or your own `Case`.
    folder
        Holds the files, or a ``data_files`` folder with them.
    columns
        ``{role: name}`` or ``{"file.role": name}``, where a column cannot be inferred.
    audit
        Also solve without each repair, without any, and with the alternative estimator.
    skip
        Repairs not to make; see ``get_case(case).repairs``. Every case also has "missing_codes".
    alternative
        Use the case's alternative estimator.
    seed
        Seeds any resampling.
    **parameters
        What the task fixes, such as the target gene; see ``get_case(case).parameters``.

    Returns
    -------
    Solution
        The answer, with each decision and its evidence.
    """
    case = get_case(case)
    skip = [skip] if isinstance(skip, str) else list(skip)
    for name in skip:
        check_choice(name, {**case.repairs, **GENERAL_REPAIRS}, f"A repair of {case.name}")
    for name in parameters:
        check_choice(name, case.parameters, f"A parameter of {case.name}")
    if alternative and case.alternative is None:
        raise InputError(f"{case.name} has no alternative estimator.")
    seed = check_integer(seed, "seed", minimum=0)
    files = Folder(folder, columns or {})

    def run(skip: Collection[str], alternative: bool) -> tuple[Study, Conclusion, dict[str, Any]]:
        study = Study(case, files, skip=skip, alternative=alternative, seed=seed)
        conclusion = case.solve(study, **parameters)
        answer = to_plain(conclusion.answer)
        if unknown := [key for key, value in answer.items() if value is None]:
            doubts = [f.message for step in study._record() for f in step.findings if f.doubtful]
            raise EstimationError(" ".join([f"The data do not give {listing(unknown)}.", *doubts]))
        return study, conclusion, answer

    def what_if(kind: str, name: str, text: str, without: Collection[str]) -> Counterfactual:
        with quietly():
            try:
                answer = run([*skip, *without], alternative or kind == "alternative")[2]
            except GenestatsError as error:
                return Counterfactual(kind, name, text, None, str(error))
        return Counterfactual(kind, name, text, answer)

    study, conclusion, answer = run(skip, alternative)
    files.check_choices_used()
    decisions, others = (*study._record(), checked(study._tables, case.handled)), []
    if audit:
        made = {name: text for name, text in case.repairs.items() if name not in skip}
        made |= GENERAL_REPAIRS if "codes_blanked" in study._reading else {}
        others = [what_if("without", name, text, [name]) for name, text in made.items()]
        if len(made) > 1:
            others.append(what_if("naive", "naive", "No repair at all", made))
        if case.alternative and not alternative:
            others.append(what_if("alternative", "alternative", case.alternative, []))
    options = {"skip": skip, "alternative": alternative, "columns": columns or {}, "seed": seed}
    return Solution(
        case=case.name,
        question=case.question,
        method=_method(case, skip, alternative),
        caution=case.caution,
        answer=answer,
        estimates={key: _summary(estimate) for key, estimate in conclusion.estimates.items()},
        decisions=decisions,
        counterfactuals=tuple(others),
        provenance=to_plain(
            {
                "inputs": files.checksums,
                "versions": _versions(),
                "parameters": case.parameters | parameters,
                **options,
            }
        ),
        findings=Findings(finding for decision in decisions for finding in decision.findings),
    )


@public
def simulate(
    case: str | Case, folder: PathLike, *, seed: int = 0, scale: int = 1, traps: bool = True
) -> Path:
    """Write a simulated look-alike of a case: ``data_files/`` and ``eval_config.json``.

    `scale` multiplies the number of records, and ``traps=False`` gives clean data. The folder
    must be new, empty or an earlier simulation of the same case.

    Returns
    -------
    Path
        The folder.
    """
    case, folder = get_case(case), Path(folder)
    if case.simulate is None:
        raise InputError(f"{case.name} has no simulator.")
    released_id = RELEASED_IDS.get(case.name, case.name)
    _check_replaceable(folder, released_id)
    rng = np.random.default_rng(check_integer(seed, "seed", minimum=0))
    instance = case.simulate(rng, scale=check_integer(scale, "scale"), traps=traps)
    config = {
        "id": released_id,
        "data_files": [f"data_files/{name}" for name in instance.files],
        "ground_truth": instance.truth,
        "grader": instance.grader,
        _SIMULATED: {"version": 1, "seed": seed, "scale": scale, "traps": traps},
    }
    write_text(folder / "eval_config.json", json.dumps(to_plain(config), indent=2) + "\n")
    for name, content in instance.files.items():
        if isinstance(content, pd.DataFrame):
            write_table(content, folder / "data_files" / name)
        else:
            with atomic_path(folder / "data_files" / name) as scratch:
                np.savez_compressed(scratch, **content)
    return folder


def _check_replaceable(folder: Path, released_id: str) -> None:
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    try:
        config = json.loads((folder / "eval_config.json").read_text(encoding="utf-8"))
        if _SIMULATED in config and config["id"] == released_id:
            return
    except (OSError, ValueError, KeyError, TypeError):
        pass
    raise InputError(f"{folder} already holds other files: choose a new or empty folder.")


def _method(case: Case, skip: list[str], alternative: bool) -> str:
    sentences = [case.method]
    if alternative:
        sentences.append(f"On request, this run uses the alternative: {case.alternative}.")
    if skip:
        sentences.append(f"On request, this run skips the repairs {listing(skip, 20)}.")
    return " ".join(sentences)


def _summary(estimate: Estimate[float]) -> dict[str, Any]:
    lower, upper = estimate.conf_int(0.95)
    labels = {name: getattr(estimate, name) for name in ("pvalue", "method", "scale", "units")}
    numbers = {"estimate": estimate.estimate, "se": estimate.se, "lower": lower, "upper": upper}
    return to_plain(numbers | labels)


def _versions() -> dict[str, str]:
    ours = {"genestats": genestats.__version__, "python": platform.python_version()}
    return ours | {name: version(name) for name in _PACKAGES}
