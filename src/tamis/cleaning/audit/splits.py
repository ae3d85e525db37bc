"""Audit the train, valid and test sets, and stop the run at a fault that would spoil the scores."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from tamis.cleaning.audit.findings import Findings, audit_table
from tamis.cleaning.audit.held_out import HeldOutAudit
from tamis.cleaning.settings import AuditSettings
from tamis.common.findings import note_finding
from tamis.common.progress import say
from tamis.corpus.tables import count_rows, read_table
from tamis.errors import UserError
from tamis.text.languages import Languages


def audit_splits(
    tables: dict[str, Path], settings: AuditSettings, languages: Languages
) -> Findings:
    """Audit the table of every split, and return what was found in the training set.

    A fault raises a `UserError`, or is only reported if `settings` allows it.
    """
    held_out_audit = HeldOutAudit(tables["train"], languages)
    findings_by_split = {}
    for split, table in tables.items():
        findings = audit_table(table, languages)
        findings_by_split[split] = findings
        held_out_faults: list[str] = []
        if split != "train":
            is_explained = pl.col("origin").is_in(findings.swapped) | findings.in_shifted_run()
            held_out_faults += held_out_audit.faults(read_table(table).filter(~is_explained))
        _refuse_faults(findings, held_out_faults, split, count_rows(table), settings, languages)
        for line in findings.describe(languages) + held_out_faults:
            say(f"Audit: {line}.")
        for fault in _faults_in_brief(findings, held_out_faults, split == "train", settings):
            note_finding(f"audit of {split}", f"The audit found that the {split} set has {fault}.")
    return findings_by_split["train"]


def _faults_in_brief(
    findings: Findings, held_out_faults: list[str], is_train: bool, settings: AuditSettings
) -> Iterator[str]:
    """Yield a short phrase for each kind of fault, which completes "the set has ..."."""
    if findings.shifted_pairs:
        fate = "dropped" if is_train and settings.action != "keep" else "kept"
        yield f"{findings.shifted_pairs:,} shifted pairs, which were {fate}"
    if findings.swapped:
        yield "a file whose sides are swapped"
    if held_out_faults:
        yield "lines in another language or in another order"


def _refuse_faults(
    findings: Findings,
    held_out_faults: list[str],
    split: str,
    pairs: int,
    settings: AuditSettings,
    languages: Languages,
) -> None:
    """Raise a `UserError` for a split's faults, unless `audit.action` allows them.

    The faults are swapped sides, too many shifted pairs in the training set, and any fault at all
    in a held-out set.
    """
    # Nothing is ever dropped from a held-out set, so `drop` cannot excuse a fault there.
    may_stop = settings.action == "stop" or (settings.action == "drop" and split != "train")
    if not may_stop:
        return
    shifted = findings.shifted_pairs
    allowed = settings.max_shifted_share * pairs if split == "train" else 0
    remedies = []
    if shifted > allowed:
        remedies.append(
            "Mend the shifted lines, or set audit.action to drop (go on without the shifted "
            "training pairs) or keep (train on the data as it is)."
        )
    if findings.swapped:
        remedies.append(
            "For the swapped sides, exchange corpus.src and corpus.tgt, or the two files' names. "
            "For a table, set corpus.files.src_column=2 and tgt_column=1."
        )
    if held_out_faults:
        remedies.append(
            "No score on this set would mean anything. Name the right files, or if these are "
            "right, set audit.action to keep."
        )
    if remedies:
        share = f" ({shifted / pairs:.1%} of its pairs are shifted)" if shifted else ""
        faults = [f"  {line}" for line in findings.describe(languages) + held_out_faults]
        raise UserError(
            "\n".join([f"The {split} set failed the audit{share}.", *faults, *remedies])
        )
