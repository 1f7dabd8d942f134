// The three cards at the top: is everything up, how fast is it going, and what is the limit?

import { setState, setText } from "./dom.js";
import { counted, listed, rate } from "./format.js";
import { History, RATE } from "./history.js";

// For each limit: a word for a server's row, and a headline and an explanation for the card.
export const LIMITS = {
  input: {
    word: "waits for data",
    headline: "Clients or network",
    detail: "could hash more than they are sent. On a client, dragon-hash --progress shows why.",
  },
  devices: {
    word: "at full speed",
    headline: "CPUs and GPUs",
    detail: "have all the work that they can do. More devices would help.",
  },
  memory: {
    word: "short of memory",
    headline: "Servers' memory",
    detail: "have used up their memory for requests. Raise --memory there.",
  },
  clients: {
    word: "no client slot free",
    headline: "Client slots",
    detail: "could hash more, but take no more clients. Raise --max-clients there.",
  },
};

// The problems, worst first. Each has a state, a short text, and the names that it is about.
function problemsIn(view) {
  const problems = [];
  const note = (state, items, noun, words) => {
    const names = items.map((item) => item.name || item.database);
    if (names.length > 0) problems.push({ state, names, text: `${counted(names.length, noun)} ${words}` });
  };
  const servers = (state) => view.servers.filter((server) => server.state === state);
  const audits = (status) => view.audits.filter((audit) => audit.status === status);
  if (view.expectsServers && view.servers.length === 0) {
    problems.push({ state: "down", names: ["None answers the broadcast"], text: "No server found" });
  }
  note("down", servers("down"), "server", "down");
  note("critical", servers("critical"), "server", "critical");
  note("critical", audits("CRITICAL"), "audit", "found damage");
  note("warning", servers("warning"), "server", "with a warning");
  note("warning", servers("hot"), "server", "with a hot GPU");
  note("warning", audits("WARNING"), "audit", "with a warning");
  note("unknown", audits("UNKNOWN"), "audit", "in an unknown state");
  note("unknown", servers("unknown"), "server", "not probed yet");
  return problems;
}

function showHealth(state, headline, detail) {
  setState(document.querySelector("#health .headline"), state, headline);
  setText(document.querySelector("#health .detail"), detail);
  document.title = `${headline} - DRAGON`;
}

function showProblems(view) {
  const [worst, ...others] = problemsIn(view);
  const up = view.servers.filter((server) => server.now !== null);
  const devices = up.flatMap((server) => server.devices).filter((one) => one.state !== "withdrawn");
  const lines = others.map((other) => `${other.text}: ${listed(other.names)}`);
  if (worst) lines.unshift(listed(worst.names));
  if (view.servers.length > 0) {
    const all = counted(view.servers.length, "server");
    lines.push(`${up.length} of ${all} up, with ${counted(devices.length, "device")}`);
  }
  if (view.audits.length > 0 && !worst) lines.push("No audit has a finding");
  showHealth(worst ? worst.state : "ok", worst ? worst.text : "All is well", lines.join("\n"));
}

function showLimit(view) {
  const busy = view.servers.filter((server) => server.limit !== "none");
  const countOf = (limit) => busy.filter((server) => server.limit === limit).length;
  const [commonest] = Object.keys(LIMITS).sort((a, b) => countOf(b) - countOf(a));
  const { headline, detail } = LIMITS[commonest];
  const share = `${countOf(commonest)} of ${counted(busy.length, "busy server")}`;
  const isIdle = busy.length === 0;
  const idle = view.servers.some((server) => server.now !== null) ? "None: idle" : "No server is up";
  setText(document.querySelector("#limit .headline"), isIdle ? idle : headline);
  setText(document.querySelector("#limit .detail"), isIdle ? "No server is hashing." : `${share} ${detail}`);
}

export class Overview {
  constructor() {
    this.history = new History();
  }

  show(view) {
    showProblems(view);
    showLimit(view);
    for (const id of ["total", "limit"]) document.getElementById(id).hidden = !view.expectsServers;
    this.history.add(view.history, view);
    this.history.draw(document.querySelector("#total .chart"), RATE, 1);
    setText(document.querySelector("#total .headline"), rate(view.rate));
    const peak = rate(Math.max(view.rate, this.history.peak(RATE)));
    setText(document.querySelector("#total .detail"), `Peak in ten minutes: ${peak}`);
  }

  showStale() {
    showHealth("unknown", "Unknown", "The figures on this page are out of date.");
  }
}
