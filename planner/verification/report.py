"""The result of `planner.verify`, as a table, as JSON values and as one HTML file."""

import base64
import dataclasses
import itertools
import textwrap
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from instances.errors import InputError, unknown_name
from instances.files import FilePath, write_text
from planner.verification.figures import save_plot
from planner.verification.findings import SLIPS, Claim

REPORT_NAME, FIGURES_NAME = "report.html", "figures"


@dataclass(frozen=True, kw_only=True)
class Verification:
    """`subject` says what was checked. `cpu_seconds` is summed over the runs made; `resumed` were found finished."""

    subject: str
    settings: dict[str, Any]
    claims: tuple[Claim, ...] = field(repr=False)
    runs: int
    resumed: int
    failed: int
    seconds: float
    cpu_seconds: float

    def __getitem__(self, name: str) -> Claim:
        by_name = {claim.name: claim for claim in self.claims}
        if name not in by_name:
            raise unknown_name("claim", name, by_name)
        return by_name[name]

    def __str__(self) -> str:
        from tabulate import tabulate

        rows: list[tuple[str, ...]] = []
        for group, claims in itertools.groupby(self.claims, key=lambda claim: claim.group):
            rows += [("",), (group.upper(),)]
            rows += [(claim.name, claim.verdict, textwrap.fill(claim.evidence, 66)) for claim in claims]
        return f"{self.subject}\n{tabulate(rows, tablefmt='plain', disable_numparse=True)}\n\n{self.tally} {self.cost}"

    @property
    def tally(self) -> str:
        sentences = []
        for kind, slips in (("Claims", False), ("Slips", True)):
            counts = Counter(claim.verdict for claim in self.claims if (claim.group == SLIPS) == slips)
            if counts:
                sentences.append(
                    f"{kind}: {', '.join(f'{count} {verdict}' for verdict, count in counts.most_common())}."
                )
        return " ".join(sentences)

    @property
    def cost(self) -> str:
        extras = [f"{count:,} {what}" for count, what in ((self.resumed, "resumed"), (self.failed, "failed")) if count]
        runs = f"{self.runs:,} runs" + f" ({', '.join(extras)})" * bool(extras)
        return f"{runs} in {self.seconds:.0f} s, {self.cpu_seconds:.0f} CPU s."

    def summary(self) -> dict[str, Any]:
        """Everything as JSON values, with the points of every plot."""
        record = dataclasses.asdict(self)
        record["claims"] = [
            {"name": claim.name, "verdict": claim.verdict, "evidence": claim.evidence, **listed}
            for claim, listed in zip(self.claims, record["claims"], strict=True)
        ]
        return record

    def write_report(self, folder: FilePath) -> Path:
        """Write `report.html`, which needs no other file, and each figure as PNG and PDF. Returns the report's path."""
        import jinja2

        folder = prepared_folder(folder)
        figures = [figure for claim in self.claims for figure in _saved_figures(claim, folder / FIGURES_NAME)]
        pages = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
        write_text(folder / REPORT_NAME, pages.get_template(REPORT_NAME).render(result=self, figures=figures))
        return folder / REPORT_NAME


def prepared_folder(folder: FilePath) -> Path:
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from error
    return Path(folder)


def _saved_figures(claim: Claim, folder: Path) -> list[dict[str, Any]]:
    figures = []
    for number, finding in enumerate(claim.findings, start=1):
        if finding.plot:
            name = claim.name + f"-{number}" * (len(claim.findings) > 1)
            for suffix in ("png", "pdf"):
                save_plot(finding.plot, claim.name, prepared_folder(folder) / f"{name}.{suffix}")
            image = base64.b64encode((folder / f"{name}.png").read_bytes()).decode()
            figures.append({"name": name, "claim": claim, "finding": finding, "image": image})
    return figures
