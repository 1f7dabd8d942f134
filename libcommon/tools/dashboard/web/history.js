// Ten minutes of readings, and the small charts that show them. Time is counted in steps.

// A point is an array: its step, and then these values.
export const RATE = 1;
export const QUEUE = 2;
export const MEMORY = 3;
export const CELSIUS = 4;

// The size of a chart's viewBox.
const WIDTH = 120;
const HEIGHT = 20;

export function newChart() {
  const chart = document.querySelector("#total .chart").cloneNode(true);
  for (const path of chart.children) path.removeAttribute("d");
  return chart;
}

export class History {
  constructor() {
    this.points = [];
  }

  // The newest point is sent again until its step is over, so `fresh` may replace some.
  add(fresh, view) {
    const end = fresh.length > 0 ? fresh[0][0] : Infinity;
    const isKept = ([step]) => step > view.step - view.steps && step < end;
    this.points = this.points.filter(isKept).concat(fresh);
    this.step = view.step;
    this.steps = view.steps;
  }

  peak(column) {
    return Math.max(0, ...this.points.map((point) => point[column]));
  }

  // The chart goes from 0 to `top`, or to the peak if that is higher. It has a gap wherever a step
  // has no reading.
  draw(chart, column, top) {
    const scale = HEIGHT / Math.max(top, this.peak(column));
    const runs = [];
    let previous = -Infinity;
    for (const point of this.points.filter((one) => one[column] !== null)) {
      if (point[0] !== previous + 1) runs.push([]);
      previous = point[0];
      const x = WIDTH * (1 - (this.step - point[0]) / (this.steps - 1));
      runs[runs.length - 1].push([x.toFixed(1), (HEIGHT - scale * point[column]).toFixed(1)]);
    }
    const lineOf = (run) => `M${run[0]}L${run.join(" ")}`;
    const areaOf = (run) => `${lineOf(run)}V${HEIGHT}H${run[0][0]}Z`;
    chart.children[0].setAttribute("d", runs.map(areaOf).join(""));
    chart.children[1].setAttribute("d", runs.map(lineOf).join(""));
  }
}
