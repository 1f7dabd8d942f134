// Fetches the figures every second, and says so when they are out of date.

import { showAudits } from "./audits.js";
import { setText } from "./dom.js";
import { ago } from "./format.js";
import { Overview } from "./overview.js";
import { ServerTable } from "./servers.js";

const INTERVAL_MS = 1000;
const STALE_MS = 3000;
const TIMEOUT_MS = 20000;

// What has been received from one run of dragon-probe.
let shown = null;
// When the figures on the page were current, by this machine's clock.
let updated = Date.now();

async function fetchView(since) {
  const response = await fetch(`api/view?since=${since}`, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!response.ok) throw new Error(`HTTP status ${response.status}`);
  return response.json();
}

function show(view) {
  if (shown && shown.started !== view.started) {
    // It has been restarted, perhaps with other servers. The next fetch gets all of its history.
    shown = null;
    return;
  }
  shown = shown || { started: view.started, overview: new Overview(), servers: new ServerTable() };
  shown.step = view.step;
  shown.overview.show(view);
  shown.servers.show(view);
  showAudits(view);
  // dragon-probe's loop runs once a second. If it has not for longer, its probes have stopped too.
  updated = Date.now() - Math.max(0, 1000 * view.ageSeconds - INTERVAL_MS);
  setText(document.getElementById("updated"), `Updated at ${new Date(updated).toLocaleTimeString()}`);
}

function showFreshness() {
  const age = Date.now() - updated;
  const isStale = age > STALE_MS;
  const banner = document.getElementById("stale");
  document.body.classList.toggle("is-stale", isStale);
  banner.hidden = !isStale;
  if (!isStale) return;
  setText(banner, `Stale data: dragon-probe last answered ${ago(age)}. Trying again.`);
  if (shown) shown.overview.showStale();
}

async function poll() {
  const start = performance.now();
  try {
    show(await fetchView(shown ? shown.step : 0));
  } catch (error) {
    // The user is told by showFreshness(), unless the next try succeeds.
    console.warn(error);
  }
  showFreshness();
  setTimeout(poll, start + INTERVAL_MS - performance.now());
}

setInterval(showFreshness, INTERVAL_MS / 2);
poll();
