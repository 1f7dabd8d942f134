// The table of audits: a row for each --audit-db.

import { arrange, fromTemplate, setState, setTexts } from "./dom.js";
import { ago, bytes, percent } from "./format.js";

function showAudit(row, audit, now) {
  const [name, state, files, coverage, oldest, lastRun, findings] = row.cells;
  const ageOf = (date) => ago(now - Date.parse(date));
  setState(state.children[0], audit.status.toLowerCase());
  setTexts(findings, audit.summary);
  if (audit.error !== null) {
    setTexts(name, audit.database, "");
    for (const cell of [files, coverage, oldest, lastRun]) setTexts(cell, "", "");
    return;
  }
  setTexts(name, audit.database, `read ${ageOf(audit.time)}`);
  setTexts(files, audit.files.toLocaleString("en"), bytes(audit.bytes));
  setTexts(
    coverage,
    `${percent(audit.bytes === 0 ? 1 : audit.bytes_recorded / audit.bytes)} hashed`,
    audit.share_verified === null ? "" : `${percent(audit.share_verified)} verified in time`,
  );
  const verified = audit.oldest_verification;
  setTexts(oldest, verified ? ageOf(verified) : "none yet", verified ? verified.slice(0, 10) : "");
  const run = audit.last_run;
  setTexts(lastRun, run ? ageOf(run.started) : "none on record", run ? run.state : "");
}

export function showAudits(view) {
  const section = document.getElementById("audits");
  const body = section.querySelector("tbody");
  const rows = view.audits.map((_, index) => body.rows[index] || fromTemplate("audit-row"));
  rows.forEach((row, index) => showAudit(row, view.audits[index], view.time));
  arrange(body, 0, rows);
  section.hidden = rows.length === 0;
}
