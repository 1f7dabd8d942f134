// The table of servers. Each has a row, and beneath it rows for its devices, which can be folded.

import { arrange, fromTemplate, levelOf, setState, setText, setTexts } from "./dom.js";
import { ago, bytes, counted, rate } from "./format.js";
import { CELSIUS, History, MEMORY, QUEUE, RATE, newChart } from "./history.js";
import { LIMITS } from "./overview.js";

// With more servers than this, the devices of those that are well start out folded.
const UNFOLDED_SERVERS_MAX = 8;
const ORDER = ["bad", "warning", "unknown", "good"];

// The columns with a chart. `top` is the least height of its scale.
const MEASURES = [
  { column: RATE, text: ({ now }) => rate(now.rate), top: () => 1 },
  { column: QUEUE, text: ({ now }) => String(now.queue), top: () => 4 },
  {
    column: MEMORY,
    text: ({ now, memoryTotal }) => `${bytes(now.memory)} of ${bytes(memoryTotal)}`,
    top: ({ memoryTotal }) => Math.max(1, memoryTotal),
  },
  { column: CELSIUS, text: ({ now }) => (now.celsius === null ? "" : `${now.celsius} °C`), top: () => 100 },
];

class Row {
  constructor() {
    this.history = new History();
    this.element = fromTemplate("server-row");
    this.button = this.element.querySelector("button");
    this.measures = [...this.element.querySelectorAll(".measure")];
    for (const cell of this.measures) cell.append(newChart());
  }

  show(item, view, nameDetail = "", stateDetail = "") {
    const [name, state] = this.element.cells;
    setTexts(name, item.name, nameDetail);
    setState(state.children[0], item.state);
    setText(state.children[1], stateDetail);
    MEASURES.forEach(({ column, text, top }, index) => {
      const [value, chart] = this.measures[index].children;
      const isMeasured = this.history.points.some((point) => point[column] !== null);
      setText(value, item.now ? text(item) : isMeasured ? "\u2013" : "");
      chart.toggleAttribute("hidden", !isMeasured);
      this.history.draw(chart, column, top(item));
    });
    const { error } = item;
    const age = error ? view.time - error.time : 0;
    setTexts(this.element.lastElementChild, error ? error.text : "", age > 3000 ? ago(age) : "");
  }
}

function newDeviceRow() {
  const row = new Row();
  row.element.className = "device";
  row.button.disabled = true;
  return row;
}

// A server's row, and those of its devices.
class Group {
  constructor(redraw) {
    this.row = new Row();
    this.devices = new Map();
    this.isUnfolded = false;
    this.choice = null; // Whether the user has unfolded it, once they have chosen.
    this.element = document.createElement("tbody");
    this.element.append(this.row.element);
    this.row.button.addEventListener("click", () => {
      this.choice = !this.isUnfolded;
      redraw();
    });
  }

  update(server, view) {
    this.server = server;
    this.row.history.add(server.history, view);
    const earlier = this.devices;
    this.devices = new Map();
    for (const device of server.devices) {
      const key = `${device.id} ${device.name}`;
      const row = earlier.has(key) ? earlier.get(key).row : newDeviceRow();
      row.history.add(device.history, view);
      this.devices.set(key, { row, device });
    }
  }

  matches(filter) {
    const { name, host, state } = this.server;
    return [name, host, state].some((text) => text.toLowerCase().includes(filter));
  }

  show(view) {
    const { server } = this;
    const hasFault = ["warning", "critical", "hot"].includes(server.state);
    const unfoldsByDefault = hasFault || (server.now !== null && view.servers.length <= UNFOLDED_SERVERS_MAX);
    this.isUnfolded = this.choice === null ? unfoldsByDefault : this.choice;
    this.row.button.setAttribute("aria-expanded", this.isUnfolded);
    const about = [server.host, server.now && counted(server.clients, "client")];
    const limit = server.limit in LIMITS ? LIMITS[server.limit].word : "";
    this.row.show(server, view, about.filter(Boolean).join(", "), limit);
    const shown = this.isUnfolded ? [...this.devices.values()] : [];
    for (const { row, device } of shown) row.show(device, view);
    arrange(this.element, 1, shown.map(({ row }) => row.element));
  }
}

export class ServerTable {
  constructor() {
    this.section = document.getElementById("servers");
    this.filter = this.section.querySelector("input");
    this.filter.oninput = () => this.redraw();
    this.groups = [];
  }

  // A server keeps its index for as long as dragon-probe runs.
  show(view) {
    this.view = view;
    while (this.groups.length < view.servers.length) this.groups.push(new Group(() => this.redraw()));
    view.servers.forEach((server, index) => this.groups[index].update(server, view));
    this.redraw();
  }

  redraw() {
    const filter = this.filter.value.trim().toLowerCase();
    const rankOf = (group) => ORDER.indexOf(levelOf(group.server.state));
    const shown = this.groups.filter((group) => group.matches(filter));
    shown.sort((a, b) => rankOf(a) - rankOf(b));
    for (const group of shown) group.show(this.view);
    arrange(this.section.querySelector("table"), 1, shown.map((group) => group.element));
    this.section.hidden = this.groups.length === 0;
  }
}
