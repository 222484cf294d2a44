"""Rewrite the generated files: ``python -m tools.pages``. A test fails while one is stale."""

import html
import json
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import typer

from tools import api, findings

ROOT = Path(__file__).parents[1]
_RESULTS = ROOT / "benchmarks" / "results"
_NOTICE = "<!-- Written by `make pages`. -->\n"
_SPEED = """# Speed

Each ratio is the peer's CPU time over ours: same input, same run, one thread each, answers
compared. The peers' installation is under [Development](development.md#peers).

## Whole jobs

These are the figures to judge by. `python -m benchmarks.peers.jobs` measures them. A ratio is in
bold where we lose.
"""
_PARTS = """
## Parts of jobs

The ratios below are for kernels and single calls, without start-up and often without files. They
show where the time goes, and overstate what a whole job gains. `python -m benchmarks.peers.FAMILY`
measures a section. A ratio under its target is in bold.
"""
_README_TABLE = re.compile(r"(?<=<!-- `make pages` writes this table. -->\n)(\|.*\n)*")
_CALIBRATION = """# Calibration

Bias, coverage of the 95% interval and rejection at p < 0.05, over seeded simulations.
`python -m benchmarks.calibration.FAMILY` measures a section. We aim for 93% to 97% coverage; other
values are in bold, naive analyses included. With 1,000 runs, a coverage has a standard error of
0.7 points.
"""
_FINDINGS = """# Finding codes

Every result has `findings`. Test for one with `"code" in result.findings`, and get its numbers with
`result.findings.get("code").evidence`. A released code is never renamed. "Warns" says whether the
finding puts the answer in doubt, and so is also a `GenestatsWarning`. An ellipsis stands for a part
of the message that comes from the data.
"""
_LLMS = """# genestats

> Fast, checked estimators for statistical genetics and genomics. `import genestats as gs`.

- Data go by position and options by keyword. Observations are rows; pandas inputs match by label.
- Every result is frozen and has `findings` (code, message, action, evidence, doubtful) and
  `to_dict()`. Read the findings: they say what was wrong in the data and what was done.
- An Estimate has `estimate`, `se`, `pvalue` (floats, or Series by term), `conf_int(level)`,
  `to_frame()`, `plot(ax)`, `scale` and `units`.
- `find_*` detects and changes nothing; its result has `found`, `flagged` and `to_frame()`.
  Repairing is a separate call. docs/findings.md lists the codes.
- Bad input raises `gs.GenestatsError`. A doubt is also a `gs.GenestatsWarning`.
- `gs.solve(case, folder).answer` solves a case; docs/own-solver.md shows how to write one.
"""


def generated() -> dict[Path, str]:
    """Return the text of each generated file."""
    files = {
        "docs/speed.md": _NOTICE + _SPEED + _jobs() + _PARTS + _results("speed", "###"),
        "README.md": _README_TABLE.sub(_headlines, (ROOT / "README.md").read_text("utf-8")),
        "docs/calibration.md": _NOTICE + _CALIBRATION + _results("calibration", "##"),
        "docs/equivalents.md": _NOTICE + "# Equivalent calls\n" + "".join(_equivalents()),
        "docs/findings.md": _NOTICE + _FINDINGS + "".join(_findings()),
        "llms.txt": _LLMS + "\n".join(api.index()) + "\n",
        "src/genestats/cli/help.txt": "".join(_help(typer.main.get_command(api.app), "genestats")),
    }
    for module in api.public_modules():
        name = module.__name__
        files[f"docs/api/{name.partition('.')[2]}.md"] = f"# {name}\n\n::: {name}\n"
    return {ROOT / name: text for name, text in files.items()}


def _help(command: Any, name: str, parent: Any = None) -> Iterator[str]:
    context = command.context_class(command, parent, name, terminal_width=80)
    yield command.get_help(context) + "\n"
    for inner_name, inner in getattr(command, "commands", {}).items():
        if not inner.hidden:
            yield from _help(inner, inner_name, context)


def _job_record() -> dict[str, Any]:
    return json.loads((_RESULTS / "jobs" / "all.json").read_text(encoding="utf-8"))


def _jobs() -> str:
    record = _job_record()
    rows = [
        {"Family": f"`{row['family']}`"}
        | {name: cell for name, cell in _cells(row).items() if name not in ("Target", "Answers")}
        | {"Ours (GB)": f"{row['ours_gb']:.2f}", "Peer (GB)": f"{row['peer_gb']:.2f}"}
        | {"Answers": row["agreement"]}
        for row in record["rows"]
    ]
    return f"\n{record['notes']} Machine: {record['machine']}.\n\n{_table(rows)}"


def _headlines(_: re.Match[str]) -> str:
    """Give each family's job with the lowest ratio, the highest of them first."""
    rows = sorted(_job_record()["rows"], key=lambda row: -row["ratio"])
    lowest = {row["family"]: row for row in rows}.values()
    return _table(
        [
            {"Family": f"`{row['family']}`", "Job": row["work"], "Peer": row["peer"]}
            | {"Ratio": _cells(row)["Ratio"]}
            for row in rows
            if row in lowest
        ]
    )


def _results(page: str, heading: str) -> str:
    sections = []
    for path in sorted((_RESULTS / page).glob("*.json")):
        record = json.loads(path.read_text(encoding="utf-8"))
        machine = f" Machine: {record['machine']}." if page == "speed" else ""
        sections.append(f"\n{heading} {path.stem}\n\n{record['notes']}{machine}\n")
        tables: dict[tuple[str, ...], list[dict[str, str]]] = {}
        for cells in map(_cells, record["rows"]):
            tables.setdefault(tuple(cells), []).append(cells)
        sections += [f"\n{_table(rows)}" for rows in tables.values()]
    return "".join(sections)


def _table(rows: list[dict[str, str]]) -> str:
    lines: list[Iterable[str]] = [rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)]
    escaped = [[cell.replace("|", "\\|") for cell in line] for line in lines]
    return "".join(f"| {' | '.join(line)} |\n" for line in escaped)


def _cells(row: dict[str, Any]) -> dict[str, str]:
    if "ratio" in row:
        target, ratio = row["target"], row["ratio"]
        numeric = isinstance(target, int | float)
        shown = f"{ratio:,.0f}x" if ratio >= 20 else f"{ratio:.1f}x"
        return {
            "Work": row["work"],
            "Peer": row["peer"],
            "Ours (s)": f"{row['ours_s']:.3g}",
            "Peer (s)": f"{row['peer_s']:,.0f}" if row["peer_s"] >= 100 else f"{row['peer_s']:.3g}",
            "Ratio": f"**{shown}**" if numeric and ratio < target else shown,
            "Target": f"{target:g}x" if numeric and target else str(target or ""),
            "Answers": row["agreement"],
        }
    if "bias" in row:
        coverage, rejection = row.get("coverage"), row.get("rejection")
        shown = "" if coverage is None else f"{coverage:.1%}"
        failed = f" ({row['failed']:,} without an estimate)" if row["failed"] else ""
        return {
            "Setting": row["setting"],
            "Method": row["method"],
            "Runs": f"{row['runs']:,}{failed}",
            "Truth": "" if row["truth"] is None else f"{row['truth']:.3g}",
            "Bias": "" if row["bias"] is None else f"{row['bias']:+.2g}",
            "Coverage": shown if coverage is None or 0.93 <= coverage <= 0.97 else f"**{shown}**",
            "Rejection": "" if rejection is None else f"{rejection:.1%}",
        }
    if "what" in row:
        return {"Figure": row["what"], "Measured": row["value"], "Target": str(row["target"])}
    return {name: str(value) for name, value in row.items()}


def _findings() -> Iterator[str]:
    for package, entries in groupby(findings.entries(), lambda entry: entry.package):
        yield f"\n## {package}\n\n| Code | Warns | Message |\n| --- | --- | --- |\n"
        for entry in entries:
            message = html.escape(entry.message, quote=False).replace("|", "\\|")
            yield f"| `{entry.code}` | {entry.warns} | {re.sub(r'([][*_])', _escaped, message)} |\n"


def _escaped(mark: re.Match[str]) -> str:
    return "\\" + mark[0]


def _equivalents() -> Iterator[str]:
    for guide in sorted((ROOT / "docs" / "guides").glob("*.md")):
        text = guide.read_text(encoding="utf-8")
        rows = re.findall(r"^\|.*\n", text.partition("## Equivalent calls")[2], re.MULTILINE)
        if rows:
            title = text.partition("\n")[0].lstrip("# ")
            yield f"\n## [{title}](guides/{guide.name})\n\n{''.join(rows)}"


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
